// ESLint and its rules are in the tests' tools folder, which the Makefile puts on NODE_PATH.
const globals = require("globals");
const typescript = require("typescript-eslint");

module.exports = [
  { ignores: ["target"] },
  require("@eslint/js").configs.recommended,
  { files: ["**/*.cjs", "**/*.mjs"], languageOptions: { globals: globals.node } },
  // The report joins these into one script, so each uses names of the others.
  { files: ["producer/**/*.js"], rules: { "no-undef": "off", "no-unused-vars": "off" } },
  ...typescript.configs.recommended.map((rules) => ({ ...rules, files: ["**/*.ts"] })),
];
