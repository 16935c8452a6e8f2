// The plots. Python has worked out every number, text and length. Bars and ranks are plain HTML, and Plotly draws curves.
"use strict";

/** Plotly reads some HTML in its labels. */
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const axis = (text, more = {}) => ({ title: { text: plain(text), standoff: 6 }, automargin: true, zeroline: false, ...more });
const section = (heading, ...content) => element("section", {}, element("h2", {}, heading), ...content);

/** A row for each of `bars`: its name, its marks and its number. A mark runs between two percentages of the track. */
function barsPlot(bars) {
  const mark = ([kind, from, to], colour) => element("i", { className: kind, style: `left: ${from}%; width: ${to - from}%; color: ${colour}` });
  const row = ({ name, marks, text, colour, href, open }) =>
    element(href ? "a" : "div", { className: "row", ...(href && { href, ariaExpanded: String(open) }) },
      element("span", {}, name),
      element("span", { className: "track" }, ...marks.map((one) => mark(one, colour))),
      element("span", { className: "number" }, text));
  return element("div", { className: "bars" }, ...bars.map(row));
}

function ranksPlot({ hyperparameter, ranks }, across) {
  const cell = ([text, background, color]) => element("td", { style: `background: ${background}; color: ${color}` }, text);
  const head = element("tr", {}, ...[across, ...ranks.values].map((name) => element("th", {}, name)));
  const rows = ranks.settings.map((name, at) => element("tr", {}, element("th", {}, name), ...ranks.grid[at].map(cell)));
  const table = element("div", { className: "scroll" }, element("table", { className: "ranks" }, head, ...rows));
  return section(`Ranks of ${hyperparameter} in each ${across} (1, yellow, is best)`, table);
}

/** Each entry hides its value, or shows it again. */
function legend(series, heading) {
  const entry = ({ key, name, colour, dash }) =>
    element("a", { id: `legend ${heading} ${key}`, href: toggling(key), className: hiddenKeys().includes(key) ? "off" : "" },
      element("i", { style: `border-top: 3px ${dash === "solid" ? "solid" : "dotted"} ${colour}` }), name);
  return element("div", { className: "legend" }, ...series.map(entry));
}

// Curves are drawn when they scroll into sight, so that a view of 26 games opens as fast as one of 6.
const inSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inSight.unobserve(target);
    target.draw().catch((error) => target.replaceChildren(paragraph(error.message, "notice")));
  }
});

function curvesPlot(shown, along, measure) {
  const traces = shown.flatMap(({ name, colour, dash, x, estimate, low, high, texts, default: usual }) => {
    const ends = (side) => side.map((end, i) => end ?? estimate[i]);
    const band = { x: [...x, ...[...x].reverse()], y: [...ends(high), ...ends(low).reverse()], fill: "toself", fillcolor: colour + "24", mode: "none", hoverinfo: "skip" };
    const line = { x, y: estimate, mode: "lines", line: { color: colour, dash, width: usual ? 3 : 1.6 }, text: texts, hovertemplate: "%{text}" };
    return [band, line].map((trace) => ({ ...trace, name: plain(name) }));
  });
  const layout = {
    height: 260, margin: { t: 8, r: 8, b: 8, l: 8 }, font: { family: "system-ui, sans-serif" }, dragmode: false, showlegend: false,
    xaxis: axis(along, { rangemode: "tozero", tickformat: "~s" }), yaxis: axis(measure), hovermode: "x unified",
  };
  const box = element("div", { className: "plot", style: `height: ${layout.height}px` });
  box.draw = async () => {
    await script("plotly.min.js");
    await Plotly.newPlot(box, traces, layout, { responsive: true, displayModeBar: false, doubleClick: false });
  };
  inSight.observe(box);
  return box;
}

/** A panel's curves, where it has any, and below them its final scores. */
function panelPlot(panel, heading, measure) {
  const shown = panel.series.filter(({ key }) => !hiddenKeys().includes(key));
  const curves = panel.series.some(({ x }) => x.length > 1) ? [curvesPlot(shown, panel.axis, measure)] : [];
  const finals = barsPlot(shown.map(({ name, colour, marks, texts }) => ({ name, colour, marks, text: texts.at(-1) })));
  return section(heading, legend(panel.series, heading), ...curves, element("h3", {}, panel.about), finals);
}
