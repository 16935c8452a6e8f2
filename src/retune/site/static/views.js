// The four views. Each adds its menus to `controls`, and returns its heading and its content.
"use strict";

const grid = (plots, kind = "") => element("div", { className: `grid ${kind}` }, ...plots);
const HIDING = "Click a value in a legend to hide it everywhere.";

function numbersOf(panels) {
  return panels.flatMap(({ series, axis: along, about, ...named }) =>
    series.filter(({ key }) => !hiddenKeys().includes(key)).flatMap((one) => one.x.map((x, i) => (
      { ...named, value: one.value, axis: along, x, estimate: one.estimate[i], low: one.low[i], high: one.high[i], seeds: one.seeds[i] }
    ))));
}

/** The first cell, a hyper-parameter, links to its ranks if it is among `ranked`. */
function tableOf(id, heads, rows, ranked) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const linked = (name) => (ranked.includes(name) ? element("a", { href: link({ ranks: name }) }, name) : name);
  const lines = rows.map(({ cells: [name, ...rest] }) => line("td", [linked(name), ...rest]));
  return element("div", { className: "scroll" }, element("table", { id }, line("th", heads), ...lines));
}

function adviceOn(advice, setting, ranked) {
  const rows = (advice.settings.find(([name]) => name === setting)?.[1] ?? []).map((at) => advice.rows[at]);
  if (!rows.length) return [];
  const sentence = ({ cells: [name, verdict], sentence }) =>
    element("li", {}, element("span", { className: `verdict ${verdict}` }, verdict), element("strong", {}, name), ` ${sentence}`);
  const numbers = element("details", {}, element("summary", {}, "The gains behind these verdicts"), tableOf("gains", advice.heads, rows, ranked));
  return [element("ul", { id: "advice" }, ...rows.map(sentence)), numbers, paragraph(advice.guide)];
}

async function retuneView(index, controls) {
  const across = controls.menu("across", index.reports.map((report) => report.across));
  const report = index.reports.find((candidate) => candidate.across === across);
  const setting = controls.menu("setting", unique(report.rows.map((row) => row.setting)).sort(), report.rows[0].setting);
  const rows = report.rows.filter((row) => row.setting === setting);
  const compared = rows.filter((row) => row.ranks);
  controls.download(`thc-across-${across}-${setting}`, rows.map(({ ranks, cells, bars, ...row }) => row));

  const opened = compared.find((row) => row.hyperparameter === address().ranks);
  controls.chosen.ranks = opened?.hyperparameter;
  const bars = (measure, colour) => barsPlot(compared.map((row) => (
    { name: row.hyperparameter, ...row.bars[measure], colour, open: row === opened, href: link({ ranks: row === opened ? "" : row.hyperparameter }) }
  )));
  const plots = [section("The cost of not retuning", bars("cost", "#E69F00")), section("THC, and its noise floor (tick)", bars("thc", "#0072B2"))];
  const ranked = compared.map((row) => row.hyperparameter);
  return [
    `What must I retune in another ${across}?`,
    element("details", { open: !index.credit }, element("summary", {}, "How the results were read"), element("pre", {}, index.summary)),
    ...adviceOn(report.advice, setting, ranked),
    paragraph(compared.length ? "Click a bar for the ranks behind it, and again to close them." : "Nothing here can be compared. The table says why."),
    grid(compared.length ? plots : [], "wide"),
    element("div", { id: "ranks" }, ...(opened ? [ranksPlot(opened, across)] : [])),
    tableOf("thc", report.heads, rows, ranked),
    paragraph(report.guide),
  ];
}

async function aggregateView(index, controls) {
  const name = controls.menu("hyperparameter", index.hyperparameters);
  const metric = controls.menu("metric", index.metrics);
  const panels = (await part(`aggregate-${index.hyperparameters.indexOf(name)}`)).filter((panel) => panel.metric === metric);
  controls.download(`${name}-${metric}`, numbersOf(panels));
  const plots = panels.map((panel) => panelPlot(panel, panel.setting, `${metric} of ${index.scale}`));
  const about = panels.length ? `The ${metric} of ${index.scale}s. ${HIDING}` : "No game has every value.";
  return [`${name}, over all games`, paragraph(about), grid(plots, "wide")];
}

/** For one game or hyper-parameter (`chosen`), a plot for every one of the `other` kind. */
async function sliceView(index, controls, chosen, other) {
  const names = index[`${chosen}s`];
  const name = controls.menu(chosen, names);
  const all = await part(`${chosen}-${names.indexOf(name)}`);
  const setting = controls.menu("setting", unique(all.map((panel) => panel.setting)));
  const panels = all.filter((panel) => panel.setting === setting);
  controls.download(`${name}-${setting}`, numbersOf(panels));
  const plots = panels.map((panel) => panelPlot(panel, panel[other], index.score));
  return [`${name}, for every ${other}`, paragraph(`${setting}. Means over the seeds. ${HIDING}`), grid(plots)];
}

const VIEWS = new Map([
  ["retune", retuneView],
  ["aggregate", aggregateView],
  ["game", (index, controls) => sliceView(index, controls, "game", "hyperparameter")],
  ["hyperparameter", (index, controls) => sliceView(index, controls, "hyperparameter", "game")],
]);

async function show() {
  const [main, asked, focused] = [document.querySelector("main"), location.hash, document.activeElement.name];
  const view = VIEWS.has(address().view) ? address().view : "retune";
  const [index, controls] = [await part("index"), new Controls()];
  const [heading, ...content] = await VIEWS.get(view)(index, controls);
  if (location.hash !== asked) return; // another view was asked for while this one loaded

  history.replaceState(null, "", link({ view, ...controls.chosen })); // the link says what the page shows
  main.querySelectorAll(".plot").forEach((old) => (inSight.unobserve(old), window.Plotly?.purge(old)));
  main.replaceChildren(element("h1", {}, heading), controls.box, ...controls.notices, ...content);
  controls.box.querySelector(`select[name="${focused}"]`)?.focus();
  document.querySelector("#ranks > *")?.scrollIntoView({ block: "nearest" });
  document.title = `${heading} · retune`;
  for (const tab of document.querySelectorAll("nav a")) {
    Object.assign(tab, { href: link({ view: tab.dataset.view, ranks: "" }), ariaCurrent: tab.dataset.view === view ? "page" : null });
  }
  const credit = index.credit ? [element("p", {}, element("a", { href: index.credit.link }, index.credit.text))] : [];
  document.querySelector("footer").replaceChildren(paragraph([`From ${index.source}.`, ...index.notes].join(" ")), ...credit);
}

const showOrSay = () => show().catch((error) => document.querySelector("main").replaceChildren(paragraph(error.message, "notice")));
addEventListener("hashchange", showOrSay);
showOrSay();
