// Draws the overview first, since the list of a large campaign takes a moment to decode.

byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
};

try {
  const [campaign] = await unpack(chunks("campaign")[0]);
  const list = readRows(campaign).then((rows) => new List(campaign, rows));
  showOverview(campaign, async (view) => (await list).jump(view));
  await list;
} catch (error) {
  const textContent = `This report cannot be read. The file may be incomplete, or the browser too old. (${error})`;
  Object.assign(byId("trouble"), { textContent, hidden: false });
}
