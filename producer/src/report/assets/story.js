// One pull request, opened: its verdict, instruction, diff, tests and logs.

// A box that scrolls must be reachable by keyboard.
const block = (className, ...children) => Object.assign(make("pre", className, ...children), { tabIndex: 0 });

function diffBlock(diff) {
  const lines = diff.replace(/\n$/, "").split("\n");
  const kind = (line) => {
    if (/^(--- a|\+\+\+ b)\//.test(line)) return "file";
    return { "+": "added", "-": "removed", "@": "hunk" }[line[0]] ?? "";
  };
  return block("diff", lines.map((line) => make("span", kind(line), `${line}\n`)));
}

function testsPart(title, className, tests) {
  if (!tests) return null;
  const rest = tests.total - tests.names.length;
  const names = [...tests.names, ...(rest ? [`[and ${count(rest)} more]`] : [])];
  return make("div", "", make("h3", "", `${title} (${count(tests.total)})`), block(className, names.join("\n") || "none"));
}

function stageLine(stage, ms, told) {
  const logs = (told?.logs ?? []).map(({ title, text }) => make("details", "log", make("summary", "", title), block("", text)));
  const problem = told?.problem && make("p", "note failed", `This stage's logs could not be read: ${told.problem}`);
  const name = make("span", "", stage, " ", make("span", "quiet", ms === undefined ? "running" : duration(ms)));
  return make("div", "stage", name, make("div", "", problem, logs));
}

// Only the chunk that holds this story is decoded.
async function readStory(row) {
  const chunk = chunks("stories").findLast((chunk) => Number(chunk.dataset.first) <= row.index);
  return (await unpack(chunk)).find((story) => story.row === row.index);
}

async function storyOf(row, campaign) {
  const story = row.details === "included" ? await readStory(row) : { stages: {} };
  const advice = campaign.reasons.find(({ reason }) => reason === row.reason)?.advice;
  const command = make("code", "", `producer explain '${row.name}' --run-id ${campaign.summary.run_id}`);
  const stages = campaign.stages.map(({ stage }) => stage).filter((stage) => stage in row.spent || stage in story.stages);
  const part = (title, content) => content && make("div", "", make("h3", "", title), content);
  return make("div", "story",
    row.detail && make("p", `note ${row.outcome}`, row.detail),
    advice && make("p", "", prose(`What may help: ${advice}.`)),
    row.details === "left out" && make("p", "note", "Its details were left out of this report. ", command, " has them."),
    row.details === "none" && make("p", "quiet", "No stage has left a diff or a log for it."),
    make("div", "columns",
      part("Instruction", story.instruction && block("instruction", story.instruction)),
      part("Labels and review", story.review && block("review", story.review)),
      part("Source change", story.diff && diffBlock(story.diff)),
      testsPart("Fail to pass", "fail-to-pass", story.fail_to_pass),
      testsPart("Pass to pass", "pass-to-pass", story.pass_to_pass)),
    part("Audit", story.audit && block("audit", story.audit)),
    stages.length && make("h3", "", "Stages and logs"),
    stages.map((stage) => stageLine(stage, row.spent[stage], story.stages[stage])),
    story.is_cut && make("p", "note", "Long texts were cut to fit this report. ", command, " has the whole logs."));
}
