// Follows a run of Mocha, in Node or in a browser.
"use strict";

const { PATIENT_MS } = require("./tests.cjs");

const DEFAULT_MS = 2000;

/**
 * @param {any} suite
 * @returns {any[]}
 */
const suitesIn = (suite) => [suite, ...suite.suites.flatMap(suitesIn)];

/**
 * @param {any} runnable
 * @returns {string[]}
 */
const titlesOf = (runnable) =>
  runnable.parent ? [...titlesOf(runnable.parent), runnable.title] : [];

/**
 * Plants the canaries, and leaves only the chosen tests. Gives the id of each.
 * @param {any} Mocha
 * @param {any} root
 * @param {import("./tests.cjs").Tests} tests
 */
function plan(Mocha, root, tests) {
  /** @type {Map<any, string>} */
  const ids = new Map();
  const files = new Set();
  for (const suite of suitesIn(root)) {
    Object.assign(suite, { _onlyTests: [], _onlySuites: [], _bail: false });
    for (const own of [
      suite._beforeAll,
      suite._beforeEach,
      suite.tests,
      suite._afterEach,
      suite._afterAll,
    ].flat()) {
      if (own._timeout === DEFAULT_MS) own._timeout = PATIENT_MS;
    }
    suite.tests = suite.tests.flatMap((/** @type {any} */ test) => {
      const file = tests.fileOf(test.file || suite.file || "");
      const id = tests.idOf(file, titlesOf(test));
      files.add(file);
      test._retries = 0;
      const copies = Array.from({ length: tests.runsOf(id) }, (_, at) =>
        at ? test.clone() : test,
      );
      copies.forEach((copy) => ids.set(copy, id));
      return copies;
    });
  }
  // Tests at the top would run first, and a hook that fails for one of these would stop the rest.
  const last = Mocha.Suite.create(root, "");
  for (const file of tests.job.canary ? files : []) {
    const canary = new Mocha.Test(tests.job.canary, () => {
      throw new Error("canary");
    });
    last.addTest(canary);
    ids.set(canary, tests.idOf(file, [canary.title]));
  }
  return ids;
}

/**
 * @param {any} runner
 * @param {Map<any, string>} ids
 * @param {import("./tests.cjs").Tests} tests
 */
function listen(runner, ids, tests) {
  const waiting = new Set(ids.keys());
  /** @type {(test: any, outcome: "passed" | "failed" | "skipped" | "error", error?: any) => void} */
  const report = (test, outcome, error) => {
    const id = ids.get(test);
    waiting.delete(test);
    if (id) tests.result(id, outcome, error);
  };
  runner.on(
    "test",
    (/** @type {any} */ test) => ids.has(test) && tests.start(String(ids.get(test))),
  );
  runner.on("pass", (/** @type {any} */ test) => report(test, "passed"));
  runner.on("pending", (/** @type {any} */ test) => report(test, "skipped"));
  runner.on("retry", (/** @type {any} */ test, /** @type {any} */ error) =>
    report(test, "failed", error),
  );
  runner.on("fail", (/** @type {any} */ failed, /** @type {any} */ error) => {
    const title = failed.originalTitle || failed.title;
    const test = / each" hook/.test(title) && failed.ctx && failed.ctx.currentTest;
    if (failed.type === "test") {
      report(failed, "failed", error);
    } else if (ids.has(test)) {
      report(test, "error", error);
    } else if (/^"before all" hook/.test(title)) {
      const blocked = suitesIn(failed.parent).flatMap((suite) => suite.tests);
      blocked.filter((own) => waiting.has(own)).forEach((own) => report(own, "error", error));
    } else {
      tests.trouble("outside", tests.fileOf((failed.parent && failed.parent.file) || ""), error);
    }
  });
  // It is heard before any listener, since Karma's closes the page.
  const { emit } = runner;
  runner.emit = (/** @type {string} */ name, /** @type {unknown[]} */ ...given) => {
    // After a hook or a stray error, Mocha gives up tests that another launch can still run.
    if (name === "end") tests.send({ kind: waiting.size ? "unfinished" : "end" });
    return emit.call(runner, name, ...given);
  };
}

/**
 * Only the first run is followed, since tests may start Mocha themselves.
 * @param {any} Mocha
 * @param {import("./tests.cjs").Tests} tests
 */
function watchMocha(Mocha, tests) {
  const run = Mocha.Runner.prototype.run;
  /** @param {unknown[]} given */
  Mocha.Runner.prototype.run = function (...given) {
    Mocha.Runner.prototype.run = run;
    listen(this, plan(Mocha, this.suite, tests), tests);
    this.total = this.grepTotal(this.suite);
    return run.apply(this, given);
  };
}

module.exports = { watchMocha };
