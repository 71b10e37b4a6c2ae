// The list of pull requests. Only one page of it is ever in the document, and the address's
// fragment holds what is shown, so that a view can be bookmarked.

const PAGE_SIZE = 50;
const FILTERS = ["text", "outcome", "reason", "stage", "details"];

async function readRows({ repos, left_out }) {
  const rows = [];
  for (const chunk of await Promise.all(chunks("rows").map(unpack))) {
    for (const [repo, pr, title, state, stage, reason, detail, spent, hasStory] of chunk) {
      const index = rows.length;
      const details = !hasStory ? "none" : left_out && index >= left_out.first ? "left out" : "included";
      const outcome = state in OUTCOMES ? state : "pending";
      rows.push({ index, name: `${repos[repo]}${pr}`, pr, title, state, outcome, stage, reason, detail, spent, details });
    }
  }
  return rows;
}

function matcher(view) {
  const words = view.text.toLowerCase().split(/\s+/).filter(Boolean);
  // The space after the name lets `#12` find that number, and not 120 too.
  const needles = words.map((word) => (/#\d+$/.test(word) ? `${word} ` : word));
  const choices = FILTERS.filter((key) => key !== "text" && view[key]);
  const wordsOf = (row) => (row.words ??= `${row.name} ${row.title} ${row.reason ?? ""} ${row.detail ?? ""} `.toLowerCase());
  return (row) => choices.every((key) => row[key] === view[key]) && needles.every((needle) => wordsOf(row).includes(needle));
}

class List {
  constructor(campaign, rows) {
    Object.assign(this, { campaign, rows });
    const present = (key) => new Set(rows.map((row) => row[key]));
    const stages = campaign.stages.map(({ stage }) => stage).filter((stage) => stage in campaign.summary.stages);
    const reasons = [...present("reason")].filter(Boolean).sort();
    const plain = (values) => values.map((value) => [value, value]);
    const options = { outcome: Object.entries(OUTCOMES), reason: plain(reasons), stage: plain(stages), details: plain(["included", "left out"]) };
    for (const [key, choices] of Object.entries(options)) {
      byId(key).append(new Option("any", ""), ...choices.map(([value, label]) => new Option(label, value)));
    }
    for (const key of FILTERS) byId(key).oninput = () => this.show({ ...this.view, [key]: byId(key).value, page: 1, open: "" });
    byId("clear").onclick = () => this.show({});
    this.tellOfLeftOut();
    const follow = () => this.show(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
    addEventListener("hashchange", follow);
    follow();
    byId("list").ariaBusy = "false";
  }

  tellOfLeftOut() {
    const { left_out } = this.campaign;
    if (!left_out) return;
    byId("left-out").append(
      `To keep this file small, the details of ${count(left_out.number)} pull requests were left out: those from `,
      `${this.rows[left_out.first].name} on, in this list's order. `,
      ...prose("`producer explain` has them, and a higher `--max-details-mb` includes more. "),
      button("", () => this.jump({ details: "left out" }), "List them"));
    byId("left-out").hidden = byId("details").parentElement.hidden = false;
  }

  // Shows a view, and brings the reader to its top.
  jump(view) {
    this.show(view);
    byId("list-title").focus({ preventScroll: true });
    byId("list").scrollIntoView();
  }

  show(wanted) {
    const view = (this.view = { open: wanted.open ?? "" });
    for (const key of FILTERS) {
      // Setting a field that is being typed in would move its caret.
      if (byId(key).value !== (wanted[key] ?? "")) byId(key).value = wanted[key] ?? "";
      view[key] = byId(key).value;
    }
    const found = this.rows.filter(matcher(view));
    const pages = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
    const opened = view.open ? found.findIndex((row) => row.name === view.open) : -1;
    const page = opened < 0 ? parseInt(wanted.page) || 1 : Math.floor(opened / PAGE_SIZE) + 1;
    view.page = Math.min(Math.max(page, 1), pages);
    const start = (view.page - 1) * PAGE_SIZE;
    const shown = found.slice(start, start + PAGE_SIZE);
    byId("rows").replaceChildren(...shown.map((row) => this.element(row)));
    byId("shown").textContent = shown.length
      ? `${count(start + 1)}–${count(start + shown.length)} of ${count(found.length)}`
      : "No pull request matches.";
    for (const [id, page] of Object.entries({ first: 1, previous: view.page - 1, next: view.page + 1, last: pages })) {
      const leadsNowhere = page < 1 || page > pages || page === view.page;
      const onclick = () => leadsNowhere || this.jump({ ...view, page, open: "" });
      Object.assign(byId(id), { hidden: pages === 1, ariaDisabled: String(leadsNowhere), onclick });
    }
    this.remember();
  }

  remember() {
    const set = Object.entries(this.view).filter(([key, value]) => value && !(key === "page" && value === 1));
    history.replaceState(null, "", `#${new URLSearchParams(set)}`);
  }

  element(row) {
    const summary = make("summary", "",
      make("span", "name quiet", this.campaign.repos.length > 1 ? row.name : row.pr),
      make("span", "title", row.title),
      make("span", "why", row.reason),
      make("span", "at quiet", row.stage),
      make("span", `pill ${row.outcome}`, row.state));
    const element = make("details", "row", summary);
    let story;
    element.ontoggle = async () => {
      if (element.open || this.view.open === row.name) this.view.open = element.open ? row.name : "";
      this.remember();
      story ??= storyOf(row, this.campaign).catch((error) => make("p", "note failed", `Its details are damaged: ${error}`));
      element.append(await story);
    };
    element.open = row.name === this.view.open;
    return element;
  }
}
