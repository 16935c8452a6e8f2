// The four views. Each adds its menus to `controls`, and returns its heading and its content.
"use strict";

const grid = (plots, kind = "") => element("div", { className: `grid ${kind}` }, ...plots);
const paragraph = (text) => element("p", {}, text);

function numbersOf(panels) {
  return panels.flatMap(({ series, axis: along, ...about }) =>
    series.flatMap((one) => one.x.map((x, i) => (
      { ...about, value: one.value, axis: along, x, estimate: one.estimate[i], low: one.low[i], high: one.high[i], seeds: one.seeds[i] }
    ))));
}

function seedsOf(panels) {
  const counts = unique(panels.flatMap((panel) => panel.series.flatMap((series) => series.seeds)));
  const [low, high] = [Math.min(...counts), Math.max(...counts)];
  return low === high ? `${low} seed${low === 1 ? "" : "s"}` : `${low} to ${high} seeds`;
}

/** Python has written every cell. The first, a hyper-parameter, links to its ranks if it is among `ranked`. */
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
  const across = menu(controls, "across", index.reports.map((report) => report.across));
  const report = index.reports.find((candidate) => candidate.across === across);
  const setting = menu(controls, "setting", unique(report.rows.map((row) => row.setting)).sort(), report.rows[0].setting);
  const rows = report.rows.filter((row) => row.setting === setting);
  const compared = rows.filter((row) => row.ranks);
  controls.append(csvButton(`thc-across-${across}-${setting}`, rows.map(({ ranks, cells, ...row }) => row)));

  const open = (row) => (location.hash = link({ ranks: row.hyperparameter }));
  const opened = compared.find((row) => row.hyperparameter === address().ranks);
  const bars = [barsPlot(compared, "cost", "The cost of not retuning", open), barsPlot(compared, "thc", "THC, and its noise floor (tick)", open)];
  const ranked = compared.map((row) => row.hyperparameter);
  return [
    `What must I retune in another ${across}?`,
    element("details", { open: !index.credit }, element("summary", {}, "How the results were read"), element("pre", {}, index.summary)),
    ...adviceOn(report.advice, setting, ranked),
    paragraph(compared.length ? "Click a bar for the ranks behind it." : "Nothing here can be compared. The table says why."),
    grid(compared.length ? bars : [], "wide"),
    element("div", { id: "ranks", className: "grid wide" }, ...(opened ? [ranksPlot(opened, across)] : [])),
    tableOf("thc", report.heads, rows, ranked),
    paragraph(report.guide),
  ];
}

async function aggregateView(index, controls) {
  const name = menu(controls, "hyperparameter", index.hyperparameters);
  const metric = menu(controls, "metric", index.metrics);
  const panels = (await part(`aggregate-${index.hyperparameters.indexOf(name)}`)).filter((panel) => panel.metric === metric);
  controls.append(csvButton(`${name}-${metric}`, numbersOf(panels)));
  const measure = `${metric} of ${index.scale}`;
  const plots = panels.flatMap((panel) => [
    ...(hasCurves(panel) ? [curvesPlot(index, panel, panel.setting, measure)] : []),
    finalsPlot(index, panel, `${panel.setting}: final`, measure),
  ]);
  const about = panels.length ? `${seedsOf(panels)} in each game, with 95% stratified bootstrap intervals.` : "No game has every value.";
  return [`${name}, over all games`, paragraph(about), grid(plots, "wide")];
}

/** For one game or hyper-parameter (`chosen`), a plot for every one of the `other` kind. */
async function sliceView(index, controls, chosen, other) {
  const names = index[`${chosen}s`];
  const name = menu(controls, chosen, names);
  const all = await part(`${chosen}-${names.indexOf(name)}`);
  const setting = menu(controls, "setting", unique(all.map((panel) => panel.setting)));
  const panels = all.filter((panel) => panel.setting === setting);
  controls.append(csvButton(`${name}-${setting}`, numbersOf(panels)));
  const plots = panels.map((panel) => (hasCurves(panel) ? curvesPlot : finalsPlot)(index, panel, panel[other], index.score));
  const about = `${setting}. Mean of ${seedsOf(panels)}, with 95% bootstrap intervals.`;
  return [`${name}, for every ${other}`, paragraph(about + (panels.some(hasCurves) ? " Click a legend's entry to hide it." : "")), grid(plots)];
}

const VIEWS = new Map([
  ["retune", ["What to retune", retuneView]],
  ["aggregate", ["Over all games", aggregateView]],
  ["game", ["One game", (index, controls) => sliceView(index, controls, "game", "hyperparameter")]],
  ["hyperparameter", ["One hyper-parameter", (index, controls) => sliceView(index, controls, "hyperparameter", "game")]],
]);

async function show() {
  const [main, asked, focused] = [document.querySelector("main"), location.hash, document.activeElement.name];
  const current = VIEWS.has(address().view) ? address().view : "retune";
  const controls = element("div", { className: "controls" });
  const index = await part("index");
  const [heading, ...content] = await VIEWS.get(current)[1](index, controls);
  if (location.hash !== asked) return; // another view was asked for while this one loaded

  main.querySelectorAll(".plot").forEach((old) => (inSight.unobserve(old), window.Plotly?.purge(old)));
  main.replaceChildren(element("h1", {}, heading), controls, ...content);
  controls.querySelector(`select[name="${focused}"]`)?.focus();
  document.querySelector("#ranks > *")?.scrollIntoView({ block: "nearest" });
  document.title = `${heading} · retune`;
  document.querySelector("nav").replaceChildren(...[...VIEWS].map(([view, [label]]) =>
    element("a", { href: link({ view, ranks: "" }), ariaCurrent: view === current ? "page" : null }, label)));
  const credit = index.credit ? [element("p", {}, element("a", { href: index.credit.link }, index.credit.text))] : [];
  document.querySelector("footer").replaceChildren(paragraph([`From ${index.source}.`, ...index.notes].join(" ")), ...credit);
}

const showOrSay = () => show().catch((error) => document.querySelector("main").replaceChildren(paragraph(error.message)));
addEventListener("hashchange", showOrSay);
showOrSay();
