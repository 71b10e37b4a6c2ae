// The list of pull requests. Only one page of it is ever in the document. The address's fragment
// holds what is shown, so that a view can be bookmarked, and Back leads to the one before.

const PAGE_SIZE = 50;

class List {
  constructor(campaign, rows) {
    const pager = new Pager([...byId("list").querySelectorAll(".pager")], PAGE_SIZE, "No pull request matches.");
    Object.assign(this, { campaign, rows, pager });
    fillFilters(campaign, rows);
    for (const key of FILTERS) {
      byId(key).oninput = () => this.go({ ...this.view, [key]: byId(key).value, page: 1, open: "" }, key === "text");
    }
    byId("clear").onclick = () => this.go({});
    this.tellOfLeftOut();
    // The browser would scroll before the rows are there.
    history.scrollRestoration = "manual";
    addEventListener("popstate", ({ state }) => this.follow(state?.scrollY));
  }

  async follow(scrollY) {
    this.show(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
    this.isTyping = false;
    await this.story;
    if (scrollY !== undefined) scrollTo(0, scrollY);
    else if (location.hash) (byId("rows").querySelector("[open]") ?? byId("list")).scrollIntoView();
  }

  tellOfLeftOut() {
    const { left_out } = this.campaign;
    if (!left_out) return;
    byId("left-out").append(
      `To keep this file small, the details of ${count(left_out.number)} pull requests were left out: those from `,
      `${this.rows[left_out.first].name} on, in this list's order. `,
      ...prose("`producer explain` has them, and a higher `--max-details-mb` includes more. "),
      button("", () => this.jump({ details: "left out" }), "List them"));
    byId("left-out").hidden = false;
  }

  // Shows a view, and brings the reader to its top.
  jump(view) {
    this.go(view);
    byId("list-title").focus({ preventScroll: true });
    byId("list").scrollIntoView();
  }

  go(view, isTyping) {
    const left = scrollY;
    this.show(view);
    this.remember(left, isTyping);
  }

  show(wanted) {
    const view = (this.view = Object.fromEntries([...FILTERS, "open"].map((key) => [key, wanted[key] ?? ""])));
    showFilters(view);
    const found = this.rows.filter(matcher(view, this.campaign));
    const opened = view.open ? found.findIndex((row) => row.name === view.open) : -1;
    const wantedPage = opened < 0 ? parseInt(wanted.page) || 1 : this.pager.pageOf(opened);
    const { page, shown } = this.pager.show(found, wantedPage, (page) => this.jump({ ...view, page, open: "" }));
    view.page = page;
    byId("rows").replaceChildren(...shown.map((row) => this.element(row)));
  }

  // Makes the view a step in the browser's history. All the letters of one search are one step.
  remember(leftAt, isTyping = false) {
    const set = Object.entries(this.view).filter(([key, value]) => value && !(key === "page" && value === 1));
    const fragment = `${new URLSearchParams(set)}`;
    if (fragment === location.hash.slice(1)) return;
    if (isTyping && this.isTyping) {
      history.replaceState(null, "", `#${fragment}`);
    } else {
      history.replaceState({ scrollY: leftAt }, "");
      history.pushState(null, "", `#${fragment}`);
    }
    this.isTyping = isTyping;
  }

  element(row) {
    const summary = make("summary", "",
      make("span", "name quiet", this.campaign.repos.length > 1 ? row.name : row.pr),
      make("span", "title", row.title),
      make("span", "why", row.reason),
      make("span", "at quiet", row.stage),
      make("span", `pill ${row.outcome}`, row.state));
    const element = make("details", "row", summary);
    const tell = async () => {
      const damaged = (error) => make("p", "note failed", `Its details are damaged: ${error}`);
      const story = await storyOf(row, this.campaign).catch(damaged);
      if (element.children.length === 1) element.append(story);
    };
    summary.onclick = () => {
      if (!element.open || this.view.open === row.name) this.view.open = element.open ? "" : row.name;
      this.remember(scrollY);
      if (!element.open) tell();
    };
    element.open = row.name === this.view.open;
    if (element.open) this.story = tell();
    return element;
  }
}
