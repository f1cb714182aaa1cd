// Node loads this before every script of a check. It asks Jest and Vitest to name each test and
// to go on after a failure, unless the command says otherwise. Other scripts, but for Mocha, are
// left alone.
"use strict";

const args = process.argv;
const runner = /\/node_modules\/(?:.*\/)?(jest|vitest)(?:\.m?js)?$/.exec(args[1] || "");

function add(option, ...rivals) {
  if (args.some((arg) => rivals.some((rival) => arg.startsWith(rival)))) return;
  const end = args.indexOf("--");
  args.splice(end < 0 ? args.length : end, 0, option);
}

// A runner that a test starts keeps its own output.
if (runner && !process.env.JEST_WORKER_ID && !process.env.VITEST) {
  add("--bail=0", "--bail", "-b");
  if (runner[1] === "jest") add("--verbose=true", "--verbose", "--no-verbose");
  else add("--reporter=verbose", "--reporter");
}

// Mocha's reporters name no files, so its results go into a JUnit report of their own.
const reports = process.env.RALPH_MOCHA_REPORTS;
const isMocha = /\/node_modules\/(?:.*\/)?(?:\.bin\/_?mocha$|mocha\/(?:bin|lib\/cli)\/)/;
if (reports && isMocha.test(args[1] || "") && !process.env.JEST_WORKER_ID && !process.env.VITEST) {
  // Every version's runner is an event emitter, whether or not it can be had with `require`.
  const Emitter = require("events");
  const init = Emitter.init;
  let isFound = false;
  Emitter.init = function (...options) {
    init.apply(this, options);
    if (isFound || typeof this.runSuite !== "function") return;
    isFound = true;
    delete process.env.RALPH_MOCHA_REPORTS;
    follow(this);
  };
}

function follow(mocha) {
  const results = new Map();
  const suitesIn = (suite) => [suite, ...(suite?.suites ?? []).flatMap(suitesIn)];
  mocha.on("start", () => {
    const bails = args.includes("--bail") || args.includes("-b");
    if (!bails) suitesIn(mocha.suite).forEach((suite) => suite.bail(false));
  });
  mocha.on("pass", (test) => results.has(test) || results.set(test, ""));
  mocha.on("pending", (test) => results.set(test, "<skipped/>"));
  const brokenHooks = [];
  mocha.on("fail", (test, error) => {
    const message = String(error?.message ?? error).slice(0, 1000).replace(/\s+/g, " ");
    const failure = `<failure message="${escaped(message)}"/>`;
    if (test.type === "hook") brokenHooks.push([test, failure]);
    else results.set(test, failure);
  });
  mocha.on("end", () => {
    const notRun = (suite) =>
      suitesIn(suite)
        .flatMap((it) => it?.tests ?? [])
        .filter((test) => !results.has(test));
    // The tests that a hook kept from running fail with it.
    for (const [hook, failure] of brokenHooks) {
      const victims = notRun(hook.parent);
      (victims.length ? victims : [hook]).forEach((test) => results.set(test, failure));
    }
    // After a stop at the first failure, a report would pass for the whole story.
    if (mocha.failures && mocha.suite.bail()) return;
    const cases = [...results].map(([test, result]) => {
      const file = test.file ? `file="${escaped(test.file)}"` : "";
      const group = escaped([test.file ?? "", ...test.titlePath().slice(0, -1)].join("::"));
      return `<testcase ${file} classname="${group}" name="${escaped(test.title)}">${result}</testcase>`;
    });
    const fs = require("fs");
    fs.mkdirSync(reports, { recursive: true });
    fs.writeFileSync(`${reports}/${process.pid}.xml`, `<testsuite>${cases.join("\n")}</testsuite>`);
  });
}

function escaped(text) {
  const printable = String(text).replace(/[\0-\x08\x0b-\x1f\ufffe\uffff]/g, "");
  return printable.replace(/[&<>"\n]/g, (char) => `&#${char.charCodeAt(0)};`);
}
