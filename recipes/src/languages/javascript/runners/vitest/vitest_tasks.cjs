// The part of the watcher that runs in Vitest's workers, before each file of tests.
"use strict";

const { Tests } = require("./tests.cjs");

/**
 * Visits the tests of a file in order, each with the groups around it, the file first.
 * @param {any[]} groups
 * @param {(test: any, id: string, groups: any[]) => void} visit
 * @param {Tests} tests
 */
function eachTest(groups, visit, tests) {
  for (const task of groups[groups.length - 1].tasks) {
    const titles = [...groups.slice(1), task].map((own) => own.name);
    if (task.tasks) eachTest([...groups, task], visit, tests);
    else visit(task, tests.idOf(tests.fileOf(groups[0].filepath), titles), groups);
  }
}

/**
 * @param {any} vitest
 * @param {import("./tests.cjs").Job} job
 * @param {(event: import("./tests.cjs").Event) => void} send
 */
function setUp(vitest, job, send) {
  const tests = new Tests(job, send);
  /** @type {Map<string, {id: string, errors: number}>} */
  const known = new Map();
  const knownOf = (/** @type {any} */ context) => known.get((context.task || context.meta).id);
  if (job.canary) vitest.test(job.canary, () => vitest.expect(1).toBe(2));

  // Vitest reads the hooks' parameters as fixtures, and what it passes differs between releases.
  vitest.beforeAll(function () {
    const file = Array.from(arguments).find((given) => given && given.tasks);
    const needed = new Set();
    const all = new Set();
    /** @type {(test: any, id: string, groups: any[]) => void} */
    const choose = (test, id, groups) => {
      const runs = tests.runsOf(id);
      Object.assign(
        test,
        { retry: 0, repeats: Math.max(runs - 1, 0) },
        runs ? {} : { mode: "skip" },
      );
      known.set(test.id, { id, errors: 0 });
      groups.slice(1).forEach((group) => [all.add(group), runs && needed.add(group)]);
    };
    eachTest([file], choose, tests);
    all.forEach((group) => needed.has(group) || Object.assign(group, { mode: "skip" }));
  });
  vitest.beforeEach(function () {
    const test = knownOf(arguments[0]);
    if (test) tests.start(test.id);
  });
  vitest.afterEach(function () {
    const [test, task] = [knownOf(arguments[0]), arguments[0].task || arguments[0].meta];
    if (!test) return;
    if (!job.repeated.length) return send({ kind: "stop", id: test.id });
    // The reporter would get one outcome for all the repeats.
    const errors = (task.result.errors || []).length;
    tests.result(test.id, errors > test.errors ? "failed" : "passed");
    test.errors = errors;
  });
}

module.exports = { eachTest, setUp };
