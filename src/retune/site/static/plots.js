// The plots. Plotly reads some HTML in its labels, so every name passes through `plain`.
"use strict";

const BLUE = "#0072B2";
const ORANGE = "#E69F00";
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const axis = (text, more = {}) => ({ title: { text: plain(text), standoff: 6 }, automargin: true, zeroline: false, ...more });
const categories = (names) => ({ type: "category", categoryarray: names.map(plain), dtick: 1 });
const whiskers = (centres, lows, highs) => ({
  array: highs.map((high, i) => (high === null ? 0 : high - centres[i])),
  arrayminus: lows.map((low, i) => (low === null ? 0 : centres[i] - low)),
  symmetric: false, width: 0, thickness: 1.5,
});

// Plotly takes a moment to start, so it is loaded once the page's text and tables are there.
let loading;
const library = () => (loading ??= new Promise((onload) => document.head.append(element("script", { src: "plotly.min.js", onload }))));

// A plot is drawn when it scrolls into sight, so that a view of 26 games opens as fast as one of 6.
const inSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inSight.unobserve(target);
    target.draw();
  }
});

function plot(heading, traces, layout, onclick) {
  const box = element("div", { className: "plot", style: `height: ${layout.height}px` });
  const common = { margin: { t: 8, r: 8, b: 8, l: 8 }, font: { family: "system-ui, sans-serif" }, dragmode: false, showlegend: false };
  box.draw = async () => {
    await library();
    await Plotly.newPlot(box, traces, { ...common, ...layout }, { responsive: true, displayModeBar: false, doubleClick: false });
    if (onclick) box.on("plotly_click", (event) => onclick(event.points[0].pointIndex));
  };
  inSight.observe(box);
  return element("section", {}, element("h2", {}, heading), box);
}

function lookOf(index, panel, series) {
  const [, color, dash] = index.looks[index.hyperparameters.indexOf(panel.hyperparameter)].find(([value]) => value === series.value);
  return { color, dash, name: plain(series.value) + (series.default && series.value !== "default" ? " (default)" : "") };
}

const hasCurves = (panel) => panel.series.some((series) => series.x.length > 1);

function curvesPlot(index, panel, heading, measure) {
  const traces = panel.series.flatMap((series) => {
    const { color, dash, name } = lookOf(index, panel, series);
    const ends = (side) => series[side].map((end, i) => end ?? series.estimate[i]);
    const band = {
      x: [...series.x, ...[...series.x].reverse()], y: [...ends("high"), ...ends("low").reverse()],
      fill: "toself", fillcolor: color + "24", mode: "none", hoverinfo: "skip", showlegend: false,
    };
    const line = {
      x: series.x, y: series.estimate, mode: "lines", line: { color, dash, width: series.default ? 3 : 1.6 },
      customdata: series.x.map((_, i) => [ends("low")[i], ends("high")[i]]),
      hovertemplate: "%{y:,.4~r} (%{customdata[0]:,.3~r} to %{customdata[1]:,.3~r})",
    };
    return [band, line].map((trace) => ({ ...trace, name, legendgroup: name }));
  });
  const legend = { orientation: "h", y: 1, yanchor: "bottom", tracegroupgap: 0, font: { size: 11 } };
  const xaxis = axis(panel.axis, { rangemode: "tozero", tickformat: "~s" });
  return plot(heading, traces, { height: 320, xaxis, yaxis: axis(measure), legend, showlegend: true, hovermode: "x unified" });
}

function finalsPlot(index, panel, heading, measure) {
  const traces = panel.series.map((series) => {
    const { color, name } = lookOf(index, panel, series);
    const [estimate, low, high] = [series.estimate, series.low, series.high].map((numbers) => numbers.slice(-1));
    return {
      x: [name], y: estimate, name, mode: "markers", error_y: whiskers(estimate, low, high),
      marker: { color, size: 10, symbol: series.default ? "diamond" : "circle" },
    };
  });
  return plot(heading, traces, { height: 320, xaxis: axis(panel.hyperparameter, { type: "category" }), yaxis: axis(measure) });
}

/** A bar for each row of a THC report: its `cost` with the interval, or its `thc` with the noise floor. */
function barsPlot(rows, measure, heading, onclick) {
  const column = (name) => rows.map((row) => row[name]);
  const y = column("hyperparameter").map(plain);
  const bars = { type: "bar", orientation: "h", x: column(measure), y, hovertemplate: "%{y}: %{x:.3f}<extra></extra>" };
  const floor = {
    x: column("noise_95"), y, mode: "markers", cliponaxis: false, hovertemplate: "noise floor: %{x:.3f}<extra></extra>",
    marker: { symbol: "line-ns-open", size: 15, color: "black", line: { width: 2 } },
  };
  const interval = { ...whiskers(column("cost"), column("cost_low"), column("cost_high")), color: "black" };
  const traces = measure === "thc" ? [{ ...bars, marker: { color: BLUE } }, floor] : [{ ...bars, marker: { color: ORANGE }, error_x: interval }];
  const xaxis = measure === "thc" ? axis("THC", { range: [0, 1.02] }) : axis("Normalised score lost");
  const yaxis = axis("", { ...categories(column("hyperparameter")), range: [rows.length - 0.5, -0.5] });
  return plot(heading, traces, { height: 70 + 23 * rows.length, xaxis, yaxis }, (i) => onclick(rows[i]));
}

function ranksPlot({ hyperparameter, ranks }, across) {
  const map = {
    type: "heatmap", z: ranks.grid, x: ranks.values.map(plain), y: ranks.settings.map(plain), texttemplate: "%{z}",
    zmin: 1, zmax: ranks.values.length, colorscale: "Viridis", reversescale: true, showscale: false, xgap: 1, ygap: 1,
    hovertemplate: "%{x} in %{y}: rank %{z}<extra></extra>",
  };
  const xaxis = axis(hyperparameter, { ...categories(ranks.values), side: "top", showgrid: false });
  const yaxis = axis("", { ...categories(ranks.settings), range: [ranks.settings.length - 0.5, -0.5], showgrid: false });
  const heading = `Ranks of ${hyperparameter} in each ${across} (1, yellow, is best)`;
  return plot(heading, [map], { height: 90 + 21 * ranks.settings.length, xaxis, yaxis });
}
