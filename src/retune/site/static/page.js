// The page's plumbing: data, links, elements and CSV. Names from the results only ever become text nodes.
"use strict";

const parts = new Map();
const waiting = new Map();

/** Each file in data/ calls this. */
function receive(name, content) {
  waiting.get(name)(content);
}

function part(name) {
  if (!parts.has(name)) {
    parts.set(name, new Promise((resolve, reject) => {
      waiting.set(name, resolve);
      const src = `data/retune-${name}.js`;
      document.head.append(element("script", { src, onerror: () => reject(new Error(`${src} is missing.`)) }));
    }));
  }
  return parts.get(name);
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const unique = (items) => [...new Set(items)];
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const link = (changes) => "#" + new URLSearchParams({ ...address(), ...changes });

/** A menu whose choice lives in the address, so that every view has a link. Returns the choice. */
function menu(controls, name, options, fallback = options[0]) {
  const chosen = options.includes(address()[name]) ? address()[name] : fallback;
  const entries = options.map((option) => new Option(option, option, false, option === chosen));
  const onchange = (event) => (location.hash = link({ [name]: event.target.value }));
  if (options.length > 1) controls.append(element("label", {}, name, element("select", { name, onchange }, ...entries)));
  return chosen;
}

function csvButton(name, rows) {
  const cell = (entry) => {
    const text = String(entry ?? "");
    const formula = /^[=+\-@\t\r]/.test(text) && !Number.isFinite(Number(text));
    return `"${formula ? "'" : ""}${text.replaceAll('"', '""')}"`;
  };
  const onclick = () => {
    const lines = [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)].map((row) => row.map(cell).join(","));
    const href = URL.createObjectURL(new Blob([lines.join("\n") + "\n"], { type: "text/csv" }));
    element("a", { href, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  return element("button", { onclick }, "Download the numbers (CSV)");
}
