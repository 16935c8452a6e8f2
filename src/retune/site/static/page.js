// The page's plumbing: data, links, elements and CSV. Names from the results only ever become text nodes.
"use strict";

const scripts = new Map();
const parts = new Map();

/** Loads a script once. A page that is opened from disk may not fetch JSON, so the data are scripts too. */
function script(src) {
  const load = (onload, reject) => {
    const onerror = () => {
      scripts.delete(src); // so that the next view tries again
      reject(new Error(`${src} is missing. Copy the site's whole folder, or build it again.`));
    };
    document.head.append(element("script", { src, onload, onerror }));
  };
  if (!scripts.has(src)) scripts.set(src, new Promise(load));
  return scripts.get(src);
}

/** Each file in data/ calls this. */
function receive(name, content) {
  parts.set(name, content);
}

async function part(name) {
  await script(`data/retune-${name}.js`);
  if (!parts.has(name)) throw new Error(`data/retune-${name}.js is damaged. Build the site again.`);
  return parts.get(name);
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const unique = (items) => [...new Set(items)];
const paragraph = (text, className = "") => element("p", { className }, text);
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const link = (changes) => "#" + new URLSearchParams(Object.entries({ ...address(), ...changes }).filter(([, value]) => value));
const folded = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

/** A view's menus and buttons. Each choice lives in the address, so that every view has a link. */
class Controls {
  box = element("div", { className: "controls" });
  notices = [];
  chosen = {};

  /** Returns the choice. If the address asks for one that no view has (`known`), a notice says so. */
  menu(name, options, { label = name, first = options[0], known = options } = {}) {
    const asked = address()[name];
    const among = (entries) => entries.find((entry) => entry === asked) ?? entries.find((entry) => asked && folded(entry) === folded(asked));
    const choice = (this.chosen[name] = among(options) ?? first);
    if (asked && !among(known)) this.notices.push(paragraph(`There is no ${label} “${asked}”, so this shows ${choice}.`, "notice"));
    const entries = options.map((option) => new Option(option, option, false, option === choice));
    const onchange = (event) => (location.hash = link({ [name]: event.target.value }));
    if (options.length > 1) this.box.append(element("label", {}, label, element("select", { name, id: `menu ${name}`, onchange }, ...entries)));
    return choice;
  }

  /** A menu for the agent, the regime and each parameter that these items hold fixed. Returns a test of an item. */
  narrow(menus, items) {
    const chosen = {};
    const fits = ({ where }) => Object.entries(chosen).every(([column, entry]) => !Object.hasOwn(where, column) || where[column] === entry);
    for (const [column, { entries, first }] of Object.entries(menus)) {
      const options = entries.filter((entry) => items.some((item) => fits(item) && item.where[column] === entry));
      const name = ["agent", "regime"].includes(column) ? column : `with.${column}`;
      if (options.length) chosen[column] = this.menu(name, options, { label: column, first: options.includes(first) ? first : options[0], known: entries });
    }
    this.setting = Object.entries(chosen).map(([column, entry]) => (["agent", "regime"].includes(column) ? entry : `${column} = ${entry}`)).join(", ");
    return fits;
  }

  download(name, rows) {
    const cell = (entry) => {
      const text = String(entry ?? "");
      const formula = /^[=+\-@\t\r]/.test(text) && !Number.isFinite(Number(text));
      return `"${formula ? "'" : ""}${text.replaceAll('"', '""')}"`;
    };
    const onclick = () => {
      const heads = unique(rows.flatMap(Object.keys));
      const lines = [heads, ...rows.map((row) => heads.map((head) => row[head]))].map((row) => row.map(cell).join(","));
      const href = URL.createObjectURL(new Blob([lines.join("\n") + "\n"], { type: "text/csv" }));
      element("a", { href, download: `${name.replace(/[^\p{L}\p{N}_.]+/gu, "-")}.csv` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    };
    this.box.append(element("button", { onclick }, "Download the numbers (CSV)"));
  }
}

// The values that are hidden, in every panel that has them. The address lists each by its place, such as 3.0.
const hiddenKeys = () => (address().hide ?? "").split("_").filter(Boolean);
const toggling = (key) => link({ hide: (hiddenKeys().includes(key) ? hiddenKeys().filter((other) => other !== key) : [...hiddenKeys(), key]).join("_") });
