// Has Mocha load only the chosen files, and go on after one that does not load.
"use strict";

const { resolve } = require("path");
const { job, newTests, ofProject } = require("./channel.cjs");
const { watchMocha } = require("./watch_mocha.cjs");

const Mocha = ofProject("mocha");
const tests = newTests();
const { loadFiles, loadFilesAsync, parallelMode } = Mocha.prototype;

/**
 * Sets `mocha.files` to each in turn. The caller throws in what goes wrong with it.
 * @param {any} mocha
 */
function* eachFile(mocha) {
  Object.assign(Mocha.prototype, { loadFiles, loadFilesAsync, parallelMode });
  for (const path of [...mocha.files]) {
    const file = tests.fileOf(resolve(path));
    const [suites, own] = [mocha.suite.suites.length, mocha.suite.tests.length];
    if (job.passedOver.includes(file)) continue;
    tests.send({ kind: "loading", file });
    mocha.files = [path];
    yield (/** @type {unknown} */ error) => {
      mocha.suite.suites.splice(suites);
      mocha.suite.tests.splice(own);
      tests.trouble("broken", file, error);
    };
  }
  mocha.files = [];
  tests.send({ kind: "loading", file: "" });
}

Mocha.prototype.loadFiles = function () {
  for (const giveUp of eachFile(this)) {
    try {
      loadFiles.call(this);
    } catch (error) {
      giveUp(error);
    }
  }
};
/** @param {unknown} options */
Mocha.prototype.loadFilesAsync = async function (options) {
  for (const giveUp of eachFile(this)) await loadFilesAsync.call(this, options).catch(giveUp);
};
Mocha.prototype.parallelMode = function () {
  this.options.parallel = false;
  return this;
};
watchMocha(Mocha, tests);
