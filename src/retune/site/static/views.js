// The four views. Each adds its menus to `controls`, and returns its heading and its content.
"use strict";

const grid = (plots, kind = "") => element("div", { className: `grid ${kind}` }, ...plots);
const HIDING = "Click a value in a legend to hide it everywhere.";

function numbersOf(panels) {
  return panels.flatMap(({ series, axis: along, about, where, ...named }) =>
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

function adviceOn(advice, fits, ranked) {
  const rows = advice.rows.filter(fits);
  const closed = (heading, ...content) => element("details", {}, element("summary", {}, heading), ...content);
  const lead = ({ sentence, heads, rows: returns, guide }) =>
    [paragraph(sentence, "lead"), closed("The returns behind it", tableOf("returns", heads, returns, []), paragraph(guide))];
  const verdict = ({ hyperparameter, numbers }) =>
    element("li", {}, element("span", { className: `verdict ${numbers.verdict}` }, numbers.verdict), element("strong", {}, hyperparameter),
      ` ${numbers.advice}`, numbers.note && numbers.seeds ? ` This is ${numbers.note}.` : "");
  if (!rows.length) return advice.rows.length ? [] : [paragraph(advice.guide)];
  return [
    ...advice.leads.filter(fits).flatMap(lead),
    element("ul", { id: "advice" }, ...rows.map(verdict)),
    closed("The gains behind these verdicts", tableOf("gains", advice.heads, rows, ranked)),
    paragraph(advice.guide),
  ];
}

async function retuneView(index, controls) {
  const across = controls.menu("across", index.reports.map((report) => report.across));
  const report = index.reports.find((candidate) => candidate.across === across);
  const fits = controls.narrow(index.menus, report.advice.rows.length ? [...report.advice.rows, ...report.rows.filter((row) => row.ranks)] : report.rows);
  const rows = report.rows.filter(fits);
  const compared = rows.filter((row) => row.ranks);
  const numbersFor = (name) => [rows, report.advice.rows.filter(fits)].map((own) => own.find((row) => row.hyperparameter === name)?.numbers);
  const names = unique([...report.advice.rows.filter(fits), ...rows].map((row) => row.hyperparameter));
  controls.download(`advice-across-${across}-${controls.setting}`, names.map((name) => Object.assign({}, ...numbersFor(name))));

  const opened = compared.find((row) => row.hyperparameter === address().ranks);
  controls.chosen.ranks = opened?.hyperparameter;
  const bars = (measure, colour) => barsPlot(compared.map((row) => (
    { name: row.hyperparameter, ...row.bars[measure], colour, open: row === opened, href: link({ ranks: row === opened ? "" : row.hyperparameter }) }
  )));
  const plots = [section("The cost of not retuning", bars("cost", "#E69F00")), section("THC, and its noise floor (tick)", bars("thc", "#0072B2"))];
  const ranked = compared.map((row) => row.hyperparameter);
  return [
    `What must I retune in another ${report.noun}?`,
    element("details", { open: !index.credit }, element("summary", {}, "How the results were read"), element("pre", {}, index.summary)),
    ...adviceOn(report.advice, fits, ranked),
    paragraph(compared.length ? "Click a bar for the ranks behind it, and again to close them." : "Nothing here can be compared. The table says why."),
    grid(compared.length ? plots : [], "wide"),
    element("div", { id: "ranks" }, ...(opened ? [ranksPlot(opened, report.noun)] : [])),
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
  const about = panels.length ? `The ${metric} of ${index.scale}s. ${HIDING}` : `No ${index.noun} has every value.`;
  return [`${name}, over all ${index.noun}s`, paragraph(about), grid(plots, "wide")];
}

/** For one game or hyper-parameter (`chosen`), a plot for every one of the `other` kind. */
async function sliceView(index, controls, chosen, other) {
  const names = index[`${chosen}s`];
  const noun = (kind) => (kind === "game" ? index.noun : kind);
  const name = controls.menu(chosen, names, { label: noun(chosen) });
  const all = await part(`${chosen}-${names.indexOf(name)}`);
  const panels = all.filter(controls.narrow(index.menus, all));
  const setting = controls.setting || "All runs";
  controls.download(`${name}-${setting}`, numbersOf(panels));
  const plots = panels.map((panel) => panelPlot(panel, panel[other], index.score));
  return [`${name}, for every ${noun(other)}`, paragraph(`${setting}. Means over the seeds. ${HIDING}`), grid(plots)];
}

const VIEWS = new Map([
  ["retune", retuneView],
  ["aggregate", aggregateView],
  ["game", (index, controls) => sliceView(index, controls, "game", "hyperparameter")],
  ["hyperparameter", (index, controls) => sliceView(index, controls, "hyperparameter", "game")],
]);

let openRanks; // the page scrolls to ranks only when they open

async function show() {
  const [main, asked, focused] = [document.querySelector("main"), location.hash, document.activeElement];
  const view = VIEWS.has(address().view) ? address().view : "retune";
  const [index, controls] = [await part("index"), new Controls()];
  const [heading, ...content] = await VIEWS.get(view)(index, controls);
  if (location.hash !== asked) return; // another view was asked for while this one loaded

  history.replaceState(null, "", link({ view, ...controls.chosen })); // the link says what the page shows
  main.replaceChildren(element("h1", {}, heading), controls.box, ...controls.notices, ...content);
  if (focused.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
  if (controls.chosen.ranks !== openRanks) document.querySelector("#ranks > *")?.scrollIntoView({ block: "nearest" });
  openRanks = controls.chosen.ranks;
  document.title = `${heading} · retune`;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.textContent = tab.textContent.replace("game", index.noun);
    Object.assign(tab, { href: link({ view: tab.dataset.view, ranks: "" }), ariaCurrent: tab.dataset.view === view ? "page" : null });
  }
  const credit = index.credit ? [element("p", {}, element("a", { href: index.credit.link }, index.credit.text))] : [];
  document.querySelector("footer").replaceChildren(paragraph([`From ${index.source}.`, ...index.notes].join(" ")), ...credit);
}

const showOrSay = () => show().catch((error) => document.querySelector("main").replaceChildren(paragraph(error.message, "notice")));
addEventListener("hashchange", showOrSay);
showOrSay();
