// Draws the overview first, since the list of a large campaign takes a moment to decode.

byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
};

try {
  const [campaign] = await unpack(chunks("campaign")[0]);
  const rows = readRows(campaign);
  const list = rows.then((rows) => new List(campaign, rows));
  const filter = async (view) => (await list).jump(view);
  showOverview(campaign, filter);
  showRepositories(campaign, filter);
  showCauses(campaign, await rows, filter);
  await (await list).follow();
  byId("list").ariaBusy = "false";
} catch (error) {
  const textContent = `This report cannot be read. The file may be incomplete, or the browser too old. (${error})`;
  Object.assign(byId("trouble"), { textContent, hidden: false });
}
