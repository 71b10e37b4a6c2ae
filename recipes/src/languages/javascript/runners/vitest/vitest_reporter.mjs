// Sets Vitest up for grading, and reports each file's tests once that file is over.
import { writeFileSync } from "fs";

import bundling from "./bundle.cjs";
import channel from "./channel.cjs";
import shared from "./tests.cjs";
import tasks from "./vitest_tasks.cjs";

const { job, newTests, send } = channel;
const DEFAULT_MS = 5000;

/**
 * It lies in the project, since only there is Vitest sure to resolve it. A browser has no channel.
 * @param {any} config
 */
function setUpFile(config) {
  const isInBrowser = config.browser?.enabled;
  const path = `${config.root}/.verifier-${isInBrowser ? "browser" : "worker"}.mjs`;
  const quoted = JSON.stringify(new URL(".", import.meta.url).pathname);
  const link = isInBrowser
    ? `const { job, send } = { job: ${JSON.stringify(job)}, send() {} };`
    : `import { createRequire } from "module";\nconst { job, send } = createRequire(${quoted})("./channel.cjs");`;
  const own = bundling.bundle(["tests.cjs", "vitest_tasks.cjs"]);
  writeFileSync(
    path,
    `import * as vitest from "vitest";\n${link}\n${own}.setUp(vitest, job, send);\n`,
  );
  return path;
}

/** @param {any} config */
function makeSteady(config) {
  Object.assign(config, { bail: 0, retry: 0, allowOnly: true, fileParallelism: false });
  Object.assign(config, { minThreads: 1, maxThreads: 1, minWorkers: 1, maxWorkers: 1 });
  config.snapshotOptions.updateSnapshot = "none";
  config.sequence.shuffle = false;
  for (const part of [config.coverage, config.typecheck]) if (part) part.enabled = false;
  if (config.testTimeout === DEFAULT_MS) config.testTimeout = shared.PATIENT_MS;
}

/** @param {any} task */
const errorOf = (task) => task.result?.errors?.[0] || task.result?.error;

export default class {
  reported = new Set();
  /** @type {any} */
  vitest;

  /** @param {any} vitest */
  onInit(vitest) {
    this.vitest = vitest;
    const projects = (vitest.projects || []).map((/** @type {any} */ own) => own.config);
    for (const config of new Set([vitest.config, ...projects])) {
      makeSteady(config);
      config.setupFiles = [setUpFile(config), ...config.setupFiles];
    }
  }

  onTaskUpdate() {
    for (const file of this.vitest.state.getFiles()) {
      if (["pass", "fail"].includes(file.result?.state)) this.report(file);
    }
  }

  /** @param {any} file */
  report(file) {
    if (this.reported.has(file.id)) return;
    this.reported.add(file.id);
    const tests = newTests();
    const unit = tests.fileOf(file.filepath);
    if (!file.tasks.length && errorOf(file)) return tests.trouble("broken", unit, errorOf(file));
    const outside = new Set();
    /** @type {(test: any, id: string, groups: any[]) => void} */
    const one = (test, id, groups) => {
      const state = test.result?.state;
      const stopped = groups.find(errorOf);
      if (!tests.runsOf(id) || job.repeated.length) return;
      if (state === "fail") tests.result(id, "failed", errorOf(test));
      else if (state === "pass") tests.result(id, "passed");
      else tests.result(id, stopped ? "error" : "skipped", stopped && errorOf(stopped));
      if (state === "pass" && stopped) outside.add(stopped);
    };
    tasks.eachTest([file], one, tests);
    outside.forEach((group) => tests.trouble("outside", unit, errorOf(group)));
  }

  onFinished() {
    const tests = newTests();
    this.vitest.state.getFiles().forEach((/** @type {any} */ file) => this.report(file));
    for (const error of this.vitest.state.getUnhandledErrors()) {
      tests.trouble("outside", tests.fileOf(error.VITEST_TEST_PATH || ""), error);
    }
    send({ kind: "end" });
  }

  onTestRunEnd() {
    this.onFinished();
  }
}
