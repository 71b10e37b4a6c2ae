// Follows tape. A subtest counts as a part of its parent.
"use strict";

const { job, newTests, ofProject, send } = require("./channel.cjs");

const tape = ofProject("tape");
const tests = newTests();
const file = tests.fileOf(process.argv[1] || "");
const { run } = tape.Test.prototype;
let hasBegun = false;
/** @type {{id: string, failure?: unknown} | undefined} */
let current;

function begin() {
  hasBegun = true;
  tape.onFinish(() => send({ kind: "end" }));
  if (!job.canary) return;
  tape(job.canary, (/** @type {any} */ check) => {
    check.equal(1, 2);
    check.end();
  });
}

/** @param {any} result */
function failureOf(result) {
  const { name, operator, error } = result;
  const values = "actual" in result ? `: got ${require("util").inspect(result.actual)}` : "";
  return { message: `${name || operator}${values}`, stack: error?.stack };
}

tape.Test.prototype.run = function () {
  if (!hasBegun) begin();
  /** @type {NonNullable<typeof current>} */
  const own = current || { id: tests.idOf(file, [this.name]) };
  this.on("result", (/** @type {any} */ result) => {
    if (result.ok !== false || result.todo || result.skip) return;
    own.failure = own.failure || failureOf(result);
    if (own !== current) tests.result(own.id, "failed", own.failure);
  });
  if (!current && !tests.runsOf(own.id)) {
    this._skip = true;
  } else if (!current) {
    current = own;
    tests.start(own.id);
    this.prependOnceListener("end", () => {
      current = undefined;
      tests.result(own.id, own.failure ? "failed" : this._skip ? "skipped" : "passed", own.failure);
    });
  }
  return run.call(this);
};

process.on("uncaughtExceptionMonitor", (error) => {
  if (current) tests.result(current.id, "failed", error);
  else tests.trouble(hasBegun ? "outside" : "broken", file, error);
});
process.on("exit", () => hasBegun || send({ kind: "end" }));
process.execArgv.splice(process.execArgv.indexOf(__filename) - 1, 2);
