// Wraps the function with which Jest runs a file. Its reporters cannot choose tests or add one, and
// in most releases they hear nothing until a file is over.
"use strict";

const { forgetPreload, job, newTests, onLoad } = require("./channel.cjs");
const { PATIENT_MS } = require("./tests.cjs");
const { watchJasmine } = require("./watch_jasmine.cjs");

const DEFAULT_MS = 5000;

/**
 * Plants the canary, and leaves only the chosen tests. Gives the id of each.
 * @param {any} state
 * @param {import("./tests.cjs").Tests} tests
 * @param {string} file
 * @param {() => void} failing
 */
function plan(state, tests, file, failing) {
  /** @type {Map<any, string>} */
  const ids = new Map();
  /** @type {any} */
  let model;
  /** @type {(block: any, titles: string[]) => void} */
  const visit = (block, titles) => {
    // Before release 26, a group kept its tests apart from its groups.
    if (block.type) block.tests = [];
    for (const list of ["tests", "children"]) {
      block[list] = block[list].flatMap((/** @type {any} */ own) => {
        if (own.children) visit(own, [...titles, own.name]);
        if (own.children || ids.has(own)) return [own];
        const id = tests.idOf(file, [...titles, own.name]);
        const copies = Array.from({ length: tests.runsOf(id) }, () => ({ ...own, errors: [] }));
        copies.forEach((copy) => ids.set(copy, id));
        model = own;
        return copies;
      });
    }
    // Jest refuses hooks in a group that has no test.
    const isEmpty = (/** @type {any} */ own) => own.children?.length === 0 && !own.tests?.length;
    block.children = block.children.filter((/** @type {any} */ own) => !isEmpty(own));
  };
  const root = state.rootDescribeBlock;
  visit(root, []);
  if (job.canary && model) {
    const plain = { mode: undefined, concurrent: false, failing: false, errors: [] };
    const canary = { ...model, ...plain, name: job.canary, fn: failing, parent: root };
    (root.type ? root.children : root.tests).push(canary);
    ids.set(canary, tests.idOf(file, [job.canary]));
  }
  // A test that was left focused would hide the others.
  state.hasFocusedTests = false;
  if (state.testTimeout === DEFAULT_MS) state.testTimeout = PATIENT_MS;
  return ids;
}

/**
 * @param {any} environment
 * @param {import("./tests.cjs").Tests} tests
 * @param {string} file
 */
function watchCircus(environment, tests, file) {
  /** @type {Map<any, string>} */
  let ids = new Map();
  const own = environment.handleTestEvent;
  const failing = () => {
    environment.global.expect(1).toBe(2);
  };
  environment.handleTestEvent = (/** @type {any} */ event, /** @type {any} */ state) => {
    const id = ids.get(event.test);
    if (event.name === "run_start") {
      ids = plan(state, tests, file, failing);
    } else if (id && event.name === "test_start") {
      tests.start(id);
    } else if (id && event.name === "test_done") {
      const [error] = [event.test.errors[0]].flat().filter((found) => found !== undefined);
      tests.result(id, event.test.errors.length ? "failed" : "passed", error);
    } else if (id && ["test_skip", "test_todo"].includes(event.name)) {
      tests.result(id, "skipped");
    }
    return own?.call(environment, event, state);
  };
}

/**
 * Jasmine is in the environment only just before the file is loaded.
 * @param {any} environment
 * @param {any} runtime
 * @param {string} path
 */
function watchJasmineLater(environment, runtime, path) {
  const tests = newTests();
  const loaders = ["requireModule", "unstable_importModule"].filter((name) => runtime[name]);
  let isWatched = false;
  for (const [name, load] of loaders.map((own) => [own, runtime[own]])) {
    runtime[name] = (/** @type {string} */ from, /** @type {unknown[]} */ ...rest) => {
      if (from === path && !isWatched) {
        isWatched = true;
        watchJasmine(environment.global.jasmine.getEnv(), tests, () => tests.fileOf(path));
      }
      return load.call(runtime, from, ...rest);
    };
  }
}

onLoad(/\/jest-(circus\/(build\/)?runner|jasmine2\/build\/index)\.js$/, (exported) => {
  const run = exported.default || exported;
  forgetPreload();
  /** @param {any[]} given */
  const watched = (...given) => {
    const [, config, environment, runtime, path] = given;
    const tests = newTests();
    // It ended an earlier launch.
    if (job.passedOver.includes(tests.fileOf(path)))
      throw new Error("its process ended as it was loaded");
    if (config.testRunner.includes("jasmine2")) watchJasmineLater(environment, runtime, path);
    else watchCircus(environment, tests, tests.fileOf(path));
    return run(...given);
  };
  return exported.default ? { __esModule: true, default: watched } : watched;
});
