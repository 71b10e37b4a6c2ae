// What every part of the page uses. The scripts are joined into one module, with this one first.

const byId = (id) => document.getElementById(id);

// Strings become text nodes. Nothing in the page parses HTML, and its policy forbids that.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.flat().filter(Boolean));
  return element;
}

function button(className, onclick, ...children) {
  return Object.assign(make("button", className, ...children), { type: "button", onclick });
}

// Only for Slipway's own sentences, in which backticks mark code.
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? make("code", "", part) : part));

const numbers = new Intl.NumberFormat("en");
const count = (number) => numbers.format(number);
const sum = (list) => list.reduce((a, b) => a + b, 0);
const sentence = (text) => text[0].toUpperCase() + text.slice(1);

function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 120e3) return `${(ms / 1e3).toFixed(1)} s`;
  return ms < 7200e3 ? `${(ms / 60e3).toFixed(1)} min` : `${count(+(ms / 3600e3).toFixed(1))} h`;
}

const smallAmounts = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const dollars = (usd) => `$${usd < 0.1 ? smallAmounts.format(usd) : usd.toFixed(2)}`;

// On a narrow screen each cell stands below the last, under its column's heading.
function tableRow(table, name, cells) {
  const headings = [...table.tHead.rows[0].cells].slice(-cells.length);
  const cell = (content, at) => {
    const element = content ? make("td", "", content) : make("td", "quiet", "–");
    element.dataset.heading = headings[at].textContent;
    return element;
  };
  return make("tr", "", Object.assign(make("th", "", name), { scope: "row" }), cells.map(cell));
}

// A count of nothing leads nowhere.
const counter = (number, ...rest) => Object.assign(button(...rest), { disabled: !number });

const OUTCOMES = { exported: "exported", skipped: "skipped", failed: "failed", unused: "unused", pending: "to go" };

const chunks = (kind) => [...document.querySelectorAll(`script[data-kind="${kind}"]`)];

// A chunk is a JSON array, gzipped, in base64.
async function unpack(chunk) {
  const binary = atob(chunk.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
