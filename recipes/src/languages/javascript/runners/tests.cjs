// Gives tests their ids, chooses those to run, and turns what happens to them into events.
// It runs in browsers too, so it imports nothing.
"use strict";

/**
 * @typedef {object} Job What `node_launch.py` asks of one process.
 * @property {string} channel The named pipe that takes the events.
 * @property {string} workspace
 * @property {string[]} files The test files to run, from the top of the workspace.
 * @property {string[]} passedOver The test files not to load.
 * @property {string[]} only If there are any, only these tests run, each with its namesakes.
 * @property {string[]} repeated If there are any, only these run, each `rounds` times.
 * @property {number} rounds
 * @property {number} roundsSec
 * @property {string[]} done
 * @property {string} canary The title of the test to plant in each file. Empty for none.
 */

/** @typedef {Record<string, unknown> & {kind: string}} Event */

const MAX_TITLE_CHARS = 200;
const MAX_TEXT_CHARS = 3000;
const NUMBERED = /\[\d+\]$/;
// A runner's default is a few seconds, which a right fix can miss on a busy machine.
const PATIENT_MS = 10000;

// Held now, because tests replace the clock.
const now = Date.now;

/** @param {unknown} title */
function plain(title) {
  const text = String(title).replace(/\p{Cc}/gu, " ");
  return Array.from(text.replace(/:(?=:)/g, ": "))
    .slice(0, MAX_TITLE_CHARS)
    .join("");
}

/** @param {unknown} value */
function shown(value) {
  try {
    return typeof value === "string" ? value : JSON.stringify(value);
  } catch {
    return "";
  }
}

/**
 * Some libraries cut the values short in their messages.
 * @param {any} error
 */
function messageOf(error) {
  if (!error || typeof error !== "object") return String(error);
  const name = error.name && !/^(Assertion)?Error$/.test(error.name) ? `${error.name}: ` : "";
  const message = name + (error.message || shown(error));
  const actual = /…|\.\.\.|Array\(\d|\(\d+\) }/.test(message) && shown(error.actual);
  return actual ? `${message}\nactual: ${actual}` : message;
}

class Tests {
  /**
   * @param {Job} job
   * @param {(event: Event) => void} send
   */
  constructor(job, send) {
    this.job = job;
    this.send = send;
    this.done = new Set(job.done);
    /** @type {Map<string, number>} */
    this.counts = new Map();
    this.deadline = Infinity;
  }

  /**
   * Must be asked once for each test, in the order in which they are declared.
   * @param {string} file
   * @param {unknown[]} titles
   */
  idOf(file, titles) {
    const id = [file, ...titles.map(plain)].join("::");
    const count = (this.counts.get(id) || 0) + 1;
    this.counts.set(id, count);
    return count > 1 || NUMBERED.test(id) ? `${id}[${count}]` : id;
  }

  /** @param {string} path */
  fileOf(path) {
    const [inside, top] = [path.replace(/^file:\/\//, ""), `${this.job.workspace}/`];
    return inside.startsWith(top) ? inside.slice(top.length) : inside;
  }

  /**
   * How often a test is to run.
   * @param {string} id
   */
  runsOf(id) {
    const { only, repeated, rounds } = this.job;
    if (repeated.length) return repeated.includes(id) ? rounds : 0;
    const isChosen = !only.length || only.includes(id.replace(NUMBERED, ""));
    return Number(isChosen && !this.done.has(id));
  }

  /** @param {string} id */
  start(id) {
    // Repeats have a budget of time, and the launcher ends the process when it hears this.
    if (this.job.repeated.length && now() > this.deadline) this.send({ kind: "end" });
    this.deadline = Math.min(this.deadline, now() + 1000 * this.job.roundsSec);
    this.send({ kind: "start", id });
  }

  /**
   * @param {string} id
   * @param {"passed" | "failed" | "skipped" | "error"} outcome
   * @param {any} [error]
   */
  result(id, outcome, error) {
    const isFailure = outcome === "failed" || outcome === "error";
    this.send({ kind: "result", id, outcome, ...(isFailure ? Tests.about(error) : {}) });
  }

  /**
   * A file is "broken" if it does not load. "outside" is for what fails in no one test.
   * @param {"broken" | "outside"} kind
   * @param {string} file
   * @param {any} error
   */
  trouble(kind, file, error) {
    this.send({ kind, file, ...Tests.about(error) });
  }

  /** @param {any} error */
  static about(error) {
    const stack = String((error && error.stack) || "");
    return {
      message: messageOf(error).slice(0, MAX_TEXT_CHARS),
      stack: stack.slice(-MAX_TEXT_CHARS),
    };
  }
}

module.exports = { Tests, PATIENT_MS };
