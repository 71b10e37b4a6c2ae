// Follows AVA, which takes no reporter, by the messages between its main process and a file's.
"use strict";

const { forgetPreload, job, newTests, onLoad, send } = require("./channel.cjs");

const tests = newTests();
/** @type {Map<string, string>} */
const waiting = new Map();
let file = "";
let hasResults = false;

/** @param {any} options */
function choose(options) {
  file = tests.fileOf(options.file);
  const own = [...job.only, ...job.repeated].filter((id) => id.startsWith(`${file}::`));
  // An id may spell a title's other signs otherwise.
  const pattern = (/** @type {string} */ id) =>
    id.slice(file.length + 2).replace(/\[1\]$|[^\w]+|$/g, "*");
  if (own.length) options.match = own.map(pattern);
}

/** @param {any} error As AVA has serialised it. */
function errorOf(error) {
  const details = error.formattedDetails || error.values || [];
  const lines = details.map((/** @type {any} */ part) => `${part.label}\n${part.formatted}`);
  return {
    message: [error.message || error.formattedError, ...lines].filter(Boolean).join("\n"),
    stack: error.stack,
  };
}

/** @param {any} event */
function hear({ type, title, skip, todo, knownFailing, err }) {
  if (type === "selected-test") {
    const id = tests.idOf(file, [title]);
    if (tests.runsOf(id) && (skip || todo)) tests.result(id, "skipped");
    else if (tests.runsOf(id)) waiting.set(title, id);
  } else if (["test-passed", "test-failed"].includes(type) && waiting.has(title)) {
    const outcome = type === "test-failed" ? "failed" : knownFailing ? "skipped" : "passed";
    tests.result(String(waiting.get(title)), outcome, err && errorOf(err));
    waiting.delete(title);
    hasResults = true;
  } else if (
    ["uncaught-exception", "unhandled-rejection", "hook-failed", "internal-error"].includes(type)
  ) {
    tests.trouble(hasResults || waiting.size ? "outside" : "broken", file, errorOf(err));
  }
}

/**
 * Declares the canary just before the first test, since AVA takes none that comes later.
 * @param {any} test
 */
function planting(test) {
  let isDue = Boolean(job.canary);
  /** @type {(trap: Function) => (...given: unknown[]) => any} */
  const after =
    (trap) =>
    (...given) => {
      if (isDue && !["default", "then", "__esModule", "test"].includes(String(given[1]))) {
        isDue = false;
        test(job.canary, (/** @type {any} */ check) => check.is(1, 2));
      }
      return trap(...given);
    };
  return new Proxy(test, { apply: after(Reflect.apply), get: after(Reflect.get) });
}

if (process.send && /\/ava\/lib\/worker\//.test(process.argv[1])) {
  /** @type {any} */
  const own = process;
  const { emit, send: toMain } = own;
  forgetPreload();
  own.emit = (/** @type {string} */ name, /** @type {any[]} */ ...given) => {
    if (name === "message" && given[0]?.ava?.type === "options") choose(given[0].ava.options);
    return emit.call(own, name, ...given);
  };
  own.send = (/** @type {any} */ message, /** @type {unknown[]} */ ...rest) => {
    if (message?.ava) hear(message.ava);
    return toMain.call(own, message, ...rest);
  };
  process.on("exit", () => waiting.forEach((id) => tests.result(id, "error", "it did not end")));
  const state = process.argv[1].replace(/[^/]*$/, "state.cjs");
  if (require("fs").existsSync(state)) {
    const { refs } = require(state);
    Object.defineProperty(refs, "runnerChain", {
      set(test) {
        Object.defineProperty(refs, "runnerChain", { value: planting(test) });
      },
      configurable: true,
    });
  } else {
    onLoad(/\/ava\/lib\/worker\/main\.js$/, planting);
  }
} else if (/\bava\b/.test(process.argv[1] || "") && require("worker_threads").isMainThread) {
  process.on("exit", () => send({ kind: "end" }));
}
