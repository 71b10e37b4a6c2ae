// One pull request, opened: its verdict, instruction, diff, tests and logs.

// A box that scrolls must be reachable by keyboard.
const block = (className, ...children) => Object.assign(make("pre", className, ...children), { tabIndex: 0 });

function diffBlock(className, diff) {
  const lines = diff.replace(/\n$/, "").split("\n");
  const kind = (line) => {
    if (/^(--- a|\+\+\+ b)\//.test(line)) return "file";
    return { "+": "added", "-": "removed", "@": "hunk" }[line[0]] ?? "";
  };
  return block(`diff ${className}`, lines.map((line) => make("span", kind(line), `${line}\n`)));
}

// The pull request's own tests come first, and are marked.
function testsPart(title, className, tests) {
  if (!tests) return null;
  const rest = tests.total - tests.names.length;
  const own = tests.names.slice(0, tests.own).map((name) => make("mark", "", `${name}\n`));
  const others = [...tests.names.slice(tests.own), ...(rest ? [`[and ${count(rest)} more]`] : [])];
  const marked = tests.own ? `; the ${count(tests.own)} marked ${tests.own === 1 ? "is" : "are"} the pull request's own` : "";
  return make("div", "", make("h3", "", `${title} (${count(tests.total)}${marked})`), block(className, own, tests.total ? others.join("\n") : "none"));
}

// As the verifier ends a canary's name.
const CANARY_LINES = /^(.*(?:_PLANTED_TO_FAIL|a canary, which must fail).*)$/m;

function logPart({ title, text }) {
  const parts = text.split(CANARY_LINES).map((part, at) => (at % 2 ? make("span", "canary", part) : part));
  const note = parts.length > 1 && make("p", "quiet", "The grey lines are of canaries: tests that Slipway plants, and that must fail.");
  return make("details", "log", make("summary", "", title), note, block("", parts));
}

function linkTo({ page, pr }) {
  if (!page) return null;
  const [isCommit, isGitLab] = [pr[0] === "@", /gitlab/.test(new URL(page).host)];
  const href = `${page}/${isGitLab ? "-/" : ""}${isCommit ? "commit" : isGitLab ? "merge_requests" : "pull"}/${pr.slice(1)}`;
  return Object.assign(make("a", "", `${isCommit ? "Commit" : "Pull request"} ${pr}`), { href, target: "_blank", rel: "noreferrer" });
}

function factsLine(row) {
  const { task } = row;
  const rate = task && task.solve_rate !== null && `solve rate ${Math.round(100 * task.solve_rate)}%`;
  const facts = task ? [row.kind, row.size, row.difficulty, `${row.decoys} decoys`, rate].filter(Boolean) : [];
  return make("p", "facts", task && make("code", "task-id", task.id), linkTo(row), facts.map((fact) => make("span", "pill unused", fact)));
}

function stageLine(stage, ms, told) {
  const logs = (told?.logs ?? []).map(logPart);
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
    factsLine(row),
    row.detail && make("p", `note ${row.outcome}`, row.detail),
    advice && make("p", "", prose(`What may help: ${advice}.`)),
    row.details === "left out" && make("p", "note", "Its details were left out of this report. ", command, " has them."),
    row.details === "none" && make("p", "quiet", "No stage has left a diff or a log for it."),
    part("Instruction", story.instruction && block("instruction", story.instruction)),
    part("Source change", story.diff && diffBlock("source", story.diff)),
    part("The pull request's tests", story.tests_diff && diffBlock("tests", story.tests_diff)),
    testsPart("Fail to pass", "fail-to-pass", story.fail_to_pass),
    testsPart("Pass to pass", "pass-to-pass", story.pass_to_pass),
    part("Labels and review", story.review && block("review", story.review)),
    part("Audit", story.audit && block("audit", story.audit)),
    stages.length && make("h3", "", "Stages and logs"),
    stages.map((stage) => stageLine(stage, row.spent[stage], story.stages[stage])),
    story.is_cut && make("p", "note", "Long texts were cut to fit this report. ", command, " has the whole logs."));
}
