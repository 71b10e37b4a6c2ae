// The campaign as a whole: counts, funnel, time and cost, and skip reasons.

function bar(whole, parts) {
  const segments = parts.filter(([, size]) => size > 0).map(([tone, size]) => {
    const segment = make("span", tone);
    segment.style.width = `${(100 * size) / whole}%`;
    return segment;
  });
  return make("span", "bar", segments);
}

function showHeadline({ summary, repos, recipe, sandbox, written, problems }, filter) {
  const others = (summary.campaigns?.length ?? 1) - 1;
  const name = `${summary.run_id ?? "Dataset"}${others > 0 ? ` and ${count(others)} earlier` : ""}`;
  document.title = `${name} · Slipway`;
  byId("name").textContent = name;
  Object.assign(byId("state"), { textContent: summary.state, hidden: false });
  const source = repos.length > 3 ? `${count(repos.length)} repositories` : repos.join(", ");
  const author = summary.author === "none" ? "no model" : summary.author;
  byId("about").textContent = [source, recipe, sandbox && `${sandbox} sandbox`, author, `as of ${written}`].filter(Boolean).join(" · ");

  const tile = (outcome, number, label) =>
    counter(number, outcome, () => filter({ outcome }), make("strong", "", count(number)), label);
  const outcomes = Object.entries(OUTCOMES).filter(([outcome]) => outcome !== "pending" || summary.pending);
  byId("counts").append(
    tile("", summary.pull_requests, "pull requests"),
    ...outcomes.map(([outcome, label]) => tile(outcome, summary[outcome], label)),
  );

  const isOver = ["finished", "cancelled"].includes(summary.state);
  const notes = isOver ? [] : ["The campaign has not ended. The list was read just after the counts, and may be ahead of them."];
  byId("notes").append(
    ...[...notes, ...summary.notes].map((note) => make("p", "note", prose(note))),
    ...problems.map((problem) => make("p", "note failed", problem)),
  );
}

function showFunnel({ summary, stages }, filter) {
  const seen = new Set();
  let entered = summary.pull_requests;
  const line = (name, wanted, parts, passed, remarks) =>
    make("div", "step",
      counter(passed, "line", () => filter(wanted), make("span", "", name), bar(summary.pull_requests, parts), make("strong", "", count(passed))),
      make("span", "stops", remarks));
  byId("funnel").append(line("found", {}, [["passed", entered]], entered, []));
  for (const { stage, unused } of stages.filter(({ stage }) => stage in summary.stages)) {
    const { passed, skipped, failed } = summary.stages[stage];
    const pending = entered - passed - skipped - failed - unused;
    const stopped = Object.entries({ pending, skipped, failed, unused }).filter(([, number]) => number > 0);
    // One that is not over may have been sent back to an earlier stage.
    const remarks = stopped.map(([outcome, number]) =>
      button("link", () => filter(outcome === "pending" ? { outcome } : { outcome, stage }), `${count(number)} ${OUTCOMES[outcome]}`));
    const parts = [[stage === "export" ? "exported" : "passed", passed], ...stopped];
    parts.forEach(([tone, number]) => number && seen.add(tone));
    byId("funnel").append(line(stage, { passed: stage }, parts, passed, remarks));
    entered = passed;
  }
  const legend = Object.entries({ passed: "passed", ...OUTCOMES }).filter(([tone]) => seen.has(tone));
  byId("legend").append(...legend.map(([tone, label]) => make("span", tone, label)));
}

function showTime({ summary, stages, prices_assumed }) {
  const longest = Math.max(...stages.map(({ ms }) => ms));
  const table = byId("time");
  const row = (name, picture, { ms, sandbox_ms, usd }) =>
    tableRow(table, name, [picture, ms && duration(ms), sandbox_ms && duration(sandbox_ms), usd && dollars(usd)]);
  const total = (key) => sum(stages.map((stage) => stage[key]));
  table.tBodies[0].append(...stages.map((stage) => row(stage.stage, bar(longest, [["", stage.ms]]), stage)));
  table.tFoot.append(row("total", " ", { ms: total("ms"), sandbox_ms: total("sandbox_ms"), usd: total("usd") }));

  const each = summary.exported && summary.model_usd ? `, ${dollars(summary.model_usd / summary.exported)} a task` : "";
  const tokens = ` Model: ${count(summary.input_tokens)} tokens in, ${count(summary.output_tokens)} out${each}`;
  const model = summary.input_tokens ? `${tokens}${prices_assumed ? ", at assumed prices" : ""}.` : "";
  byId("spend").textContent = `Times are summed over all workers.${model}`;
}

function showCost({ stages, made, core_hour_usd }) {
  const table = byId("cost");
  const row = (name, chosen) => {
    const total = (key) => sum(chosen.map((stage) => stage[key]));
    const cells = (seconds, modelUsd, tasks) => {
      const usd = (seconds * core_hour_usd) / 3600 + modelUsd;
      return [tasks && seconds && (seconds / tasks).toFixed(1), tasks && usd && dollars(usd / tasks)];
    };
    return tableRow(table, name, [...cells(total("core_seconds"), total("usd"), made), ...cells(total("skipped_core_seconds"), total("skipped_usd"), 1)]);
  };
  table.tBodies[0].append(...stages.filter(({ core_seconds, usd }) => core_seconds || usd).map((stage) => row(stage.stage, [stage])));
  table.tFoot.append(row("total", stages));
  byId("price").textContent = `A task's cost includes its share of the skips. Dollars are the model's, and $${core_hour_usd} for each core-hour (the setting core_hour_usd).`;
}

function showReasons({ reasons }, filter) {
  const lines = reasons.map(({ reason, number, stages, advice }) =>
    button("line", () => filter({ reason }),
      make("span", "name", reason, make("small", "", `at ${stages.join(", ")}`)),
      make("strong", "", count(number)),
      bar(reasons[0].number, [["skipped", number]]),
      advice ? make("span", "advice", prose(`${sentence(advice)}.`)) : make("span", "advice quiet", "No setting changes this.")));
  byId("reasons").append(...(lines.length ? lines : [make("p", "quiet", "Nothing was skipped.")]));
}

// `filter` narrows the list of pull requests.
function showOverview(campaign, filter) {
  for (const show of [showHeadline, showFunnel, showTime, showCost, showReasons]) show(campaign, filter);
}
