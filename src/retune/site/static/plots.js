// The plots, in plain HTML and SVG. Python has worked out every number and text, and the bars' lengths.
"use strict";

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

/** An axis that spans `values`: a value's place on it from 0 to 100, and about five round ticks. */
function axisOver(values, margin) {
  const [least, most] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const room = (most - least) * margin || (most > least ? 0 : Math.abs(most) || 1);
  const [from, span] = [least - room, most - least + 2 * room];
  const power = 10 ** Math.floor(Math.log10(span / 6));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= span / 6);
  const ticks = Array.from({ length: 7 }, (_, at) => (Math.ceil(from / step) + at) * step + 0).filter((tick) => tick <= from + span);
  return { ticks, place: (value) => (100 * (value - from)) / span };
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const tickText = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 8 }).format;

/** A line and a band for each series. The pointer shows their numbers at the nearest step. */
function curvesPlot(shown, along, measure) {
  const points = shown.map(({ x, estimate, low, high, texts }) =>
    x.map((step, i) => ({ step, estimate: estimate[i], low: low[i] ?? estimate[i], high: high[i] ?? estimate[i], text: texts[i] }))
      .filter(({ estimate }) => estimate !== null));
  const all = points.flat();
  if (!all.length) return element("div", { className: "plot" });
  const across = axisOver([0, ...all.map(({ step }) => step)], 0);
  const up = axisOver(all.flatMap(({ estimate, low, high }) => [estimate, low, high]), 0.05);
  const path = (own, side) => own.map((point) => `${across.place(point.step)},${100 - up.place(point[side])}`).join(" ");

  const bands = points.map((own, at) => shape("polygon", { points: `${path(own, "high")} ${path([...own].reverse(), "low")}`, fill: shown[at].colour }));
  const lines = points.map((own, at) =>
    shape("polyline", { points: path(own, "estimate"), stroke: shown[at].colour, class: `${shown[at].dash} ${shown[at].default ? "default" : ""}` }));
  const ticks = (axis, kind, side) => axis.ticks.map((tick) => element("span", { className: kind, style: `${side}: ${axis.place(tick)}%` }, tickText(tick)));
  const [readout, rule] = ["readout", "rule"].map((className) => element("div", { className }));
  const picture = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${measure} against ${along}` }, ...bands, ...lines);
  const area = element("div", { className: "area" }, ...ticks(across, "x", "left"), ...ticks(up, "y", "bottom"), picture, rule, readout);

  area.onpointermove = area.onpointerdown = ({ clientX }) => {
    const { left, width } = area.getBoundingClientRect();
    const distance = ({ step }) => Math.abs(across.place(step) - (100 * (clientX - left)) / width);
    const { step } = all.reduce((nearest, point) => (distance(point) < distance(nearest) ? point : nearest));
    const entry = ({ name, colour }, at) => points[at].filter((point) => point.step === step).map(({ text }) =>
      element("div", {}, element("i", { style: `background: ${colour}` }), `${name}: ${text}`));
    readout.replaceChildren(element("strong", {}, tickText(step)), ...shown.flatMap(entry));
    readout.style = across.place(step) > 50 ? "left: 0" : "right: 0";
    rule.style.left = `${across.place(step)}%`;
  };
  const title = (className, text) => element("span", { className }, text);
  return element("div", { className: "plot" }, title("ytitle", measure), area, title("xtitle", along));
}

/** A panel's curves, where it has any, and below them its final scores. */
function panelPlot(panel, heading, measure) {
  const shown = panel.series.filter(({ key }) => !hiddenKeys().includes(key));
  const curves = panel.series.some(({ x }) => x.length > 1) ? [curvesPlot(shown, panel.axis, measure)] : [];
  const finals = barsPlot(shown.map(({ name, colour, marks, texts }) => ({ name, colour, marks, text: texts.at(-1) })));
  return section(heading, legend(panel.series, heading), ...curves, element("h3", {}, panel.about), finals);
}
