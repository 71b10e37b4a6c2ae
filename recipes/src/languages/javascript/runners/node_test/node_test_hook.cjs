// Follows `node:test`. Its reporters cannot choose tests or add one, and hear nothing of a test that
// never yields, so this wraps the class of its tests. A subtest counts as a part of its parent.
"use strict";

const { AsyncResource, createHook } = require("async_hooks");
const { job, newTests, send } = require("./channel.cjs");

// Open handles may keep the process alive. A file may also wait between two tests, but not so long.
const IDLE_MS = 3000;

const tests = newTests();
const file = tests.fileOf(process.argv[1] || "");
const outsideTests = new AsyncResource("verifier");
/** @type {Map<any, string>} */
const ids = new Map();
const idle = setTimeout(() => ids.size && !open.size && send({ kind: "end" }), IDLE_MS).unref();
const open = new Set();

/** @param {any} test */
const kindOf = (test) => test.constructor.name;

/**
 * The titles of a test that only suites hold. Anything else has none.
 * @param {any} test
 * @returns {string[] | undefined}
 */
function titlesOf(test) {
  if (!test.parent) return [];
  const above =
    !test.parent.parent || kindOf(test.parent) === "Suite" ? titlesOf(test.parent) : undefined;
  return above && [...above, test.name];
}

/** @param {any} test */
function idOf(test) {
  const titles = test.parent && /^(It)?Test$/.test(kindOf(test)) && titlesOf(test);
  if (titles && !ids.has(test)) {
    const isFirst = !ids.size;
    ids.set(test, tests.idOf(file, titles));
    if (isFirst && job.canary) outsideTests.runInAsyncScope(plant);
  }
  return ids.get(test);
}

function plant() {
  require("node:test").test(job.canary, () => require("assert").strictEqual(1, 2));
}

/** @param {any} test */
const errorOf = (test) => test.error?.cause ?? test.error;

/** @param {any} prototype */
function wrap(prototype) {
  const { run, report } = prototype;
  /** @param {unknown[]} given */
  prototype.run = async function (...given) {
    const id = idOf(this);
    if (id && !tests.runsOf(id))
      Object.assign(this, { fn() {}, skipped: true, expectedAssertions: null });
    else if (id) tests.start(id);
    open.add(this.parent && this);
    open.delete(null);
    await run.apply(this, given);
    open.delete(this);
    idle.refresh();
    if (this.hookType === "after" && this.error) tests.trouble("outside", file, errorOf(this));
  };
  prototype.report = function () {
    const id = idOf(this);
    const failed = (this.subtests || []).find((/** @type {any} */ own) => own.error);
    const outcome = this.skipped || this.isTodo ? "skipped" : this.passed ? "passed" : "failed";
    if (id && tests.runsOf(id)) tests.result(id, outcome, errorOf(failed || this));
    return report.call(this);
  };
}

const firstTest = createHook({
  init(_id, type, _trigger, resource) {
    if (type !== "Test") return;
    firstTest.disable();
    wrap(Object.getPrototypeOf(resource));
  },
}).enable();

process.on("uncaughtExceptionMonitor", (error) => {
  if (!ids.size) tests.trouble("broken", file, error);
  else if (!open.size) tests.trouble("outside", file, error);
});
process.on("exit", () => open.size || send({ kind: "end" }));
// A program that a test starts gets this one's options.
process.execArgv.splice(process.execArgv.indexOf(__filename) - 1, 2);
