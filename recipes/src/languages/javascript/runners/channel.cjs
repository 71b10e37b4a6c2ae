// A Node process's link to `node_launch.py`.
"use strict";

const { openSync, readFileSync, writeSync } = require("fs");
const { Tests } = require("./tests.cjs");

/** @type {import("./tests.cjs").Job} */
const job = JSON.parse(readFileSync(`${__dirname}/node_job.json`, "utf8"));
let pipe = -1;

/**
 * It writes at once, so that a test which never yields is still known to have begun.
 * @param {import("./tests.cjs").Event} event
 */
function send(event) {
  if (pipe < 0) pipe = openSync(job.channel, "a");
  writeSync(pipe, `${JSON.stringify(event)}\n`);
}

/** Keeps a preloaded script out of the programs that tests start. */
function forgetPreload() {
  const options = (process.env.NODE_OPTIONS || "").replace(/ ?--require=\S+_hook\.cjs/, "");
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
}

/**
 * Loads a package as the project's own code would.
 * @param {string} name
 * @returns {any}
 */
function ofProject(name) {
  return require(require.resolve(name, { paths: [process.cwd()] }));
}

/**
 * Lets `replace` put something else in the place of each module whose path matches.
 * @param {RegExp} wanted
 * @param {(exported: any) => any} replace
 */
function onLoad(wanted, replace) {
  /** @type {any} */
  const Module = require("module");
  const load = Module.prototype.load;
  /** @param {string} path */
  Module.prototype.load = function (path) {
    load.call(this, path);
    if (wanted.test(path)) this.exports = replace(this.exports);
  };
}

module.exports = {
  job,
  send,
  forgetPreload,
  ofProject,
  onLoad,
  newTests: () => new Tests(job, send),
};
