// The project's settings for Karma, with Chromium as the browser and `karma_page.cjs` in the page.
"use strict";

const { writeFileSync } = require("fs");
const { dirname, resolve } = require("path");
const { bundle } = require("./bundle.cjs");
const { job, send } = require("./channel.cjs");

const OWN = resolve(String(process.env.VERIFIER_KARMA));

/**
 * @this {any}
 * @param {(launcher: unknown) => void} baseBrowserDecorator
 */
function Chromium(baseBrowserDecorator) {
  baseBrowserDecorator(this);
  this.name = "Chromium";
  this._getCommand = () => "task-browser";
  this._getOptions = (/** @type {string} */ url) => [
    `--user-data-dir=${this._tempDir}`,
    "--remote-debugging-port=0",
    url,
  ];
}

/**
 * @this {any}
 * @param {any} emitter
 */
function Reporter(emitter) {
  /** @type {(browser: unknown, info: any) => void} */
  const pass = (_browser, info) => info.verifier && send(JSON.parse(info.verifier));
  emitter.on("browser_info", pass);
  this.adapters = [];
}

/** @param {any} config */
function override(config) {
  const page = `${__dirname}/karma_page.js`;
  const scripts = bundle(["tests.cjs", "watch_mocha.cjs", "watch_jasmine.cjs", "karma_page.cjs"]);
  writeFileSync(page, `${scripts}.watchPage(window, ${JSON.stringify(job)});\n`);
  const passedOver = job.passedOver.map((file) => resolve(job.workspace, file));
  config.set({
    basePath: resolve(dirname(OWN), config.basePath || ""),
    plugins: [
      ...config.plugins,
      { "launcher:Verifier": ["type", Chromium], "reporter:verifier": ["type", Reporter] },
    ],
    files: [page, ...config.files],
    exclude: [...(config.exclude || []), ...passedOver],
    client: { jasmine: { random: false } },
    browsers: ["Verifier"],
    reporters: ["dots", "verifier"],
    singleRun: true,
    autoWatch: false,
    // The parent keeps the time.
    browserNoActivityTimeout: 0,
    pingTimeout: 600000,
  });
}

/** @param {any} config */
module.exports = (config) => {
  const own = require(OWN);
  const pending = (own.default || own)(config);
  return pending?.then ? pending.then(() => override(config)) : override(config);
};
