// Ranks the causes of skips, across repositories, by the tasks that they are likely to have cost.

const MAX_CAUSES = 12;
// The details of these tell one trouble from another. Those of the rest are about one pull request.
const TOLD_APART = ["bootstrap_failed", "unhealthy_head"];

function causeOf({ reason, detail }) {
  const [, inner, rest] = (reason === "given_up" && /skipped as (\w+): (.*)/s.exec(detail)) || [null, reason, detail];
  if (!TOLD_APART.includes(inner)) return inner;
  return `${inner}: ${rest.split("\n")[0].replace(/\S*\/\S*|\b\d[\w.]*/g, "…").slice(0, 100)}`;
}

// How often a candidate becomes a task, in the repositories where any does.
function usualYield(tallies) {
  const fruitful = tallies.filter(({ exported }) => exported);
  return fruitful.length ? sum(fruitful.map(({ exported }) => exported)) / sum(fruitful.map(({ tried }) => tried)) : 0.5;
}

function rankCauses({ summary, repos, reasons, target_per_repo }, rows) {
  const costly = new Set(reasons.filter((own) => own.may_cost_a_task).map(({ reason }) => reason));
  const skips = rows.filter((row) => costly.has(row.reason));
  const exported = new Map(summary.repositories.map((tally, at) => [repos[at], tally.exported]));
  const usual = usualYield(summary.repositories);
  // A held one lacks only its instruction.
  const chance = (row) => (row.reason === "held" ? 1 : usual);
  const causes = new Map();
  for (const [repo, own] of Map.groupBy(skips, (row) => row.repo)) {
    const lacking = Math.max(0, (target_per_repo ?? Infinity) - exported.get(repo));
    const scale = Math.min(1, lacking / sum(own.map(chance)));
    for (const row of own) {
      row.cause = causeOf(row);
      if (!causes.has(row.cause)) causes.set(row.cause, { cause: row.cause, tasks: 0, skips: 0, repos: new Set() });
      const total = causes.get(row.cause);
      total.tasks += chance(row) * scale;
      total.skips += 1;
      total.repos.add(repo);
    }
  }
  return [...causes.values()].filter(({ tasks }) => tasks > 0).sort((a, b) => b.tasks - a.tasks);
}

function showCauses(campaign, rows, filter) {
  const table = byId("causes");
  const ranked = rankCauses(campaign, rows).slice(0, MAX_CAUSES);
  const row = ({ cause, tasks, skips, repos }) =>
    tableRow(table, button("link", () => filter({ cause }), cause), [tasks.toFixed(1), count(skips), count(repos.size)]);
  table.tBodies[0].append(...ranked.map(row));
  table.closest("section").hidden = !ranked.length || campaign.repos.length < 2;
}
