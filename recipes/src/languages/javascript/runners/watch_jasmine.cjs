// Follows a run of Jasmine, which a browser or an older Jest may use.
"use strict";

/**
 * Must be called before any test is declared.
 * @param {any} jasmine Its environment.
 * @param {import("./tests.cjs").Tests} tests
 * @param {() => string} file The one that is loading.
 */
function watchJasmine(jasmine, tests, file) {
  /** @type {unknown[]} */
  const groups = [];
  /** @type {Map<string, string>} */
  const ids = new Map();
  const { describe, it, xit } = jasmine;
  const planted = new Set();

  /** @type {(title: unknown, body: unknown, ...rest: unknown[]) => any} */
  const declare = (title, ...rest) => {
    const id = tests.idOf(file(), [...groups, title]);
    const runs = tests.runsOf(id);
    // Without `it` as it was, `xit` would come back here.
    let spec = runs ? undefined : xit.call({ ...jasmine, it: it.bind(jasmine) }, title, () => {});
    for (let run = 0; run < runs; run++) {
      spec = it.call(jasmine, title, ...rest);
      ids.set(spec.id, id);
    }
    return spec;
  };
  const plant = () => {
    if (!tests.job.canary || planted.has(file())) return;
    planted.add(file());
    declare(tests.job.canary, () => {
      throw new Error("canary");
    });
  };
  // A test that was left focused would hide the others.
  jasmine.it = jasmine.fit = (
    /** @type {unknown} */ title,
    /** @type {unknown} */ body,
    /** @type {unknown} */ limit,
  ) => {
    plant();
    return declare(title, body, limit);
  };
  jasmine.describe = jasmine.fdescribe = (
    /** @type {unknown} */ title,
    /** @type {unknown} */ body,
  ) => {
    plant();
    groups.push(title);
    try {
      return describe.call(jasmine, title, body);
    } finally {
      groups.pop();
    }
  };
  jasmine.addReporter({
    specStarted: (/** @type {any} */ spec) =>
      ids.has(spec.id) && tests.start(String(ids.get(spec.id))),
    specDone: (/** @type {any} */ spec) => {
      const [id, failure] = [ids.get(spec.id), spec.failedExpectations[0]];
      const outcome = failure ? "failed" : spec.status === "passed" ? "passed" : "skipped";
      if (id) tests.result(id, outcome, failure);
    },
    suiteDone: (/** @type {any} */ suite) => {
      for (const failure of suite.failedExpectations || []) tests.trouble("outside", "", failure);
    },
  });
}

module.exports = { watchJasmine };
