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

const OUTCOMES = { exported: "exported", skipped: "skipped", failed: "failed", unused: "unused", pending: "to go" };

const chunks = (kind) => [...document.querySelectorAll(`script[data-kind="${kind}"]`)];

// A chunk is a JSON array, gzipped, in base64.
async function unpack(chunk) {
  const binary = atob(chunk.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
