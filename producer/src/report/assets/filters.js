// The fields that narrow the list. Each has the id of the key that it sets in the address.

const TASK_FILTERS = ["kind", "size", "difficulty", "instruction", "decoys", "rate"];
// These are set by a click elsewhere on the page, and are shown only while they apply.
const PASSING_FILTERS = ["repo", "cause", "passed"];
const CHOICES = ["outcome", "reason", "stage", "details", ...TASK_FILTERS, ...PASSING_FILTERS];
const FILTERS = ["text", ...CHOICES];

function fillFilters(campaign, rows) {
  const plain = (values) => values.map((value) => [value, value]);
  const present = (key) => plain([...new Set(rows.map((row) => row[key]))].filter(Boolean).sort());
  const options = {
    outcome: Object.entries(OUTCOMES),
    stage: plain(Object.keys(campaign.summary.stages)),
    details: plain(campaign.left_out ? ["included", "left out"] : []),
    ...Object.fromEntries(["reason", ...TASK_FILTERS].map((key) => [key, present(key)])),
  };
  for (const key of CHOICES) {
    byId(key).append(new Option("any", ""), ...(options[key] ?? []).map(([value, label]) => new Option(label, value)));
  }
}

function showFilters(view) {
  // Setting a field that is being typed in would move its caret.
  if (byId("text").value !== view.text) byId("text").value = view.text;
  for (const key of CHOICES) {
    const field = byId(key);
    field.querySelector(".passing")?.remove();
    // A value that no row has must still narrow the list, to nothing.
    if (![...field.options].some(({ value }) => value === view[key])) {
      field.append(Object.assign(new Option(view[key], view[key]), { className: "passing" }));
    }
    field.value = view[key];
    field.parentElement.hidden = field.options.length === 1;
  }
}

function wordMatcher(word) {
  if (/^#\d+$/.test(word)) return (row) => row.pr === word;
  if (/#\d+$/.test(word)) return (row) => row.name.toLowerCase().endsWith(word);
  return (row) => (row.words ??= [row.name, row.task?.id, row.title, row.reason, row.detail].join(" ").toLowerCase()).includes(word);
}

function matcher(view, { stages }) {
  const position = stages.findIndex(({ stage }) => stage === view.passed);
  const choiceMatcher = (key) => (key === "passed" ? (row) => position >= 0 && row.through >= position : (row) => row[key] === view[key]);
  const words = view.text.toLowerCase().split(/\s+/).filter(Boolean);
  const tests = [...CHOICES.filter((key) => view[key]).map(choiceMatcher), ...words.map(wordMatcher)];
  return (row) => tests.every((test) => test(row));
}
