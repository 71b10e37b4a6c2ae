// Decodes a row for each pull request.

function rateBand(rate) {
  if (rate === null) return "not measured";
  if (rate === 0) return "never solved";
  if (rate === 1) return "always solved";
  return rate <= 0.25 ? "up to 25%" : rate < 0.75 ? "25% to 75%" : "75% or more";
}

function factsOf(task) {
  const labels = Object.entries(task.labels ?? {}).map(([name, label]) => [name, label.value]);
  return { ...Object.fromEntries(labels), decoys: task.has_decoys ? "with" : "without", rate: rateBand(task.solve_rate) };
}

async function readRows({ repos, pages, left_out, stages }) {
  const rows = [];
  const order = stages.map(({ stage }) => stage);
  for (const chunk of await Promise.all(chunks("rows").map(unpack))) {
    for (const [at, pr, title, state, stage, furthest, reason, detail, spent, hasStory, task] of chunk) {
      const index = rows.length;
      const details = !hasStory ? "none" : left_out && index >= left_out.first ? "left out" : "included";
      const outcome = state in OUTCOMES ? state : "pending";
      // The position of the last stage that it has passed.
      const through = order.indexOf(furthest) - (["exported", "verified"].includes(state) ? 0 : 1);
      const place = { repo: repos[at], page: pages[at], pr, name: `${repos[at]}${pr}` };
      rows.push({ index, ...place, title, state, outcome, stage, through, reason, detail, spent, details, task, ...(task && factsOf(task)) });
    }
  }
  return rows;
}
