// The part of the watcher that runs in Karma's page, after the framework and before the tests.
"use strict";

const { Tests } = require("./tests.cjs");
const { watchJasmine } = require("./watch_jasmine.cjs");
const { watchMocha } = require("./watch_mocha.cjs");

/**
 * A bundler may give a script another folder, another ending or a hash, but keeps its name.
 * @param {string} address
 * @param {string[]} files
 */
function fileAt(address, files) {
  const path = decodeURIComponent(new URL(address).pathname);
  const stemOf = (/** @type {string} */ own) => own.replace(/(\.\d+)?\.\w+$/, "");
  const nameOf = (/** @type {string} */ own) => stemOf(own).replace(/.*\//, "");
  const same = files.find((file) => stemOf(path).endsWith(`/${stemOf(file)}`));
  return (
    same || files.find((file) => nameOf(file) === nameOf(path)) || path.replace(/^\/base\//, "")
  );
}

/**
 * @param {any} page
 * @param {import("./tests.cjs").Job} job
 */
function watchPage(page, job) {
  const karma = page.__karma__;
  const tests = new Tests(job, (event) => karma.info({ verifier: JSON.stringify(event) }));
  const file = () => fileAt(page.document.currentScript?.src || page.location.href, job.files);
  const onerror = page.onerror;
  // Karma would give up the whole run for one script that does not load.
  page.onerror = (/** @type {any[]} */ ...given) => {
    if (!page.document.currentScript) return onerror?.apply(page, given);
    tests.trouble("broken", file(), given[4] || given[0]);
    return true;
  };
  if (page.Mocha) {
    const { addTest } = page.Mocha.Suite.prototype;
    /** @param {any} test */
    page.Mocha.Suite.prototype.addTest = function (test) {
      return addTest.call(this, Object.assign(test, { file: file() }));
    };
    watchMocha(page.Mocha, tests);
  } else if (page.jasmine) {
    watchJasmine(page.jasmine.getEnv(), tests, file);
    page.jasmine.getEnv().addReporter({ jasmineDone: () => tests.send({ kind: "end" }) });
  } else {
    karma.error("of the frameworks for Karma, only Mocha and Jasmine are supported");
  }
}

module.exports = { watchPage };
