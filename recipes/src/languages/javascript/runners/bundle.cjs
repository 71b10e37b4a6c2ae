// Joins scripts of this folder into one expression, for a page or a worker that cannot `require` them.
"use strict";

const { readFileSync } = require("fs");

/**
 * The expression's value is what the last one exports. Each may require those before it.
 * @param {string[]} names
 */
function bundle(names) {
  const scripts = names.map((name) => {
    const text = readFileSync(`${__dirname}/${name}`, "utf8");
    return `((module, require) => {\n${text}\n})((last = all["./${name}"] = {}), (name) => all[name].exports);`;
  });
  return `(() => { const all = {}; let last;\n${scripts.join("\n")}\nreturn last.exports; })()`;
}

module.exports = { bundle };
