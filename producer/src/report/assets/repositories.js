// A row for each repository, the costliest first until the reader picks a column.

const REPOSITORY_COLUMNS = ["repo", "tried", "exported", "held", "usd", "commonest_cause"];

function showRepositories({ summary, repos }, filter) {
  if (repos.length < 2) return;
  const table = byId("repositories");
  const all = summary.repositories.map((tally, at) => ({ ...tally, repo: repos[at] }));
  const pager = new Pager([byId("repositories-pager")], 20, "");
  const row = ({ repo, pull_requests, tried, exported, held, usd, commonest_cause, given_up, failed }) => {
    const remark = given_up ? "given up" : failed && (pull_requests ? `${count(failed)} failed` : "could not be read");
    const cause = make("span", "", commonest_cause, remark && make("span", "pill failed", remark));
    const cells = [...[tried, exported, held].map(count), usd && dollars(usd), (commonest_cause || remark) && cause];
    return tableRow(table, counter(pull_requests, "link", () => filter({ repo }), repo), cells);
  };
  const turnTo = (page) => table.tBodies[0].replaceChildren(...pager.show(all, page, turnTo).shown.map(row));
  const headings = [...table.tHead.rows[0].cells];
  const sortBy = (column) => {
    const key = REPOSITORY_COLUMNS[column];
    const isNumber = typeof all[0][key] === "number";
    const order = (headings[column].ariaSort ?? (isNumber ? "ascending" : "descending")) === "ascending" ? -1 : 1;
    all.sort((a, b) => order * (isNumber ? a[key] - b[key] : (a[key] ?? "").localeCompare(b[key] ?? "")));
    headings.forEach((heading, at) => (heading.ariaSort = at !== column ? null : order > 0 ? "ascending" : "descending"));
    turnTo(1);
  };
  headings.forEach((heading, at) => heading.replaceChildren(button("link", () => sortBy(at), heading.textContent)));
  sortBy(REPOSITORY_COLUMNS.indexOf("usd"));
  table.closest("section").hidden = false;
}
