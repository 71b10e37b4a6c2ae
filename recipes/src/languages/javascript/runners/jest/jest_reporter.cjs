// Reports what Jest knows of whole files. `jest_hook.cjs` reports the tests.
"use strict";

const { newTests } = require("./channel.cjs");

module.exports = class {
  tests = newTests();

  /** @param {any} file */
  onTestStart(file) {
    this.tests.send({ kind: "loading", file: this.tests.fileOf(file.path) });
  }

  /**
   * @param {any} file
   * @param {any} result
   */
  onTestResult(file, result) {
    const kind = result.testResults.length ? "outside" : "broken";
    if (result.testExecError) {
      this.tests.trouble(
        kind,
        this.tests.fileOf(file.path),
        result.failureMessage || result.testExecError,
      );
    }
  }

  onRunComplete() {
    this.tests.send({ kind: "end" });
  }

  getLastError() {}
};
