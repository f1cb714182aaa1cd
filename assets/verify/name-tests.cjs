// Node loads this before every script of a check. It asks Jest and Vitest to name each test and
// to go on after a failure, unless the command says otherwise. The output of Mocha, Jasmine and
// AVA does not name every test and its file, so it follows them and writes a JUnit report.
"use strict";

const args = process.argv;
const runner = /\/node_modules\/(?:.*\/)?(jest|vitest)(?:\.m?js)?$/.exec(args[1] || "");

function add(option, ...rivals) {
  if (args.some((arg) => rivals.some((rival) => arg.startsWith(rival)))) return;
  const end = args.indexOf("--");
  args.splice(end < 0 ? args.length : end, 0, option);
}

// A runner that a test starts keeps its own output.
const isInTest = process.env.JEST_WORKER_ID || process.env.VITEST;
if (runner && !isInTest) {
  add("--bail=0", "--bail", "-b");
  if (runner[1] === "jest") add("--verbose=true", "--verbose", "--no-verbose");
  else add("--reporter=verbose", "--reporter");
}

const SKIPPED = "<skipped/>";
const EXPECTED_TO_FAIL = '<skipped type="todo"/>';
// Ralph knows a hook by a name like those that Mocha gives, and does not miss it once it is repaired.
const EITHER_HOOK = '"before" or "after" hook';

const reports = process.env.RALPH_TEST_REPORTS;
if (reports && !isInTest) {
  const script = /\/node_modules\/(.*)$/.exec(args[1] || "")?.[1] ?? "";
  if (/(^|\/)(\.bin\/_?mocha$|mocha\/(bin|lib\/cli)\/)/.test(script)) findMocha();
  else if (/(^|\/)(\.bin\/jasmine|jasmine\/bin\/jasmine\.js)$/.test(script)) findJasmine();
  else if (/(^|\/)(\.bin\/ava|ava\/entrypoints\/cli\.m?js)$/.test(script)) followAva();
}

function findMocha() {
  // Every version's runner is an event emitter, whether or not it can be had with `require`.
  const Emitter = require("events");
  const init = Emitter.init;
  let isFound = false;
  Emitter.init = function (...options) {
    init.apply(this, options);
    if (isFound || typeof this.runSuite !== "function") return;
    isFound = true;
    followMocha(this);
  };
}

function followMocha(mocha) {
  const report = startReport("mocha");
  const results = new Map();
  const suitesIn = (suite) => [suite, ...(suite?.suites ?? []).flatMap(suitesIn)];
  mocha.on("start", () => {
    const bails = args.includes("--bail") || args.includes("-b");
    if (!bails) suitesIn(mocha.suite).forEach((suite) => suite.bail(false));
  });
  mocha.on("pass", (test) => results.has(test) || results.set(test, ""));
  mocha.on("pending", (test) => results.set(test, SKIPPED));
  const brokenHooks = [];
  mocha.on("fail", (test, error) => {
    if (test.type === "hook") brokenHooks.push([test, failure(error)]);
    else results.set(test, failure(error));
  });
  mocha.on("end", () => {
    const notRun = (suite) =>
      suitesIn(suite)
        .flatMap((it) => it?.tests ?? [])
        .filter((test) => !results.has(test));
    // The tests that a hook kept from running fail with it.
    for (const [hook, result] of brokenHooks) notRun(hook.parent).forEach((test) => results.set(test, result));
    if (mocha.failures && mocha.suite.bail()) return;
    // A hook's present title names the test that it last ran for.
    const hooks = brokenHooks.map(([{ file, parent, originalTitle, title }, result]) =>
      brokenHook(file, [...parent.titlePath(), originalTitle ?? title], result),
    );
    report([...results].map(([test, result]) => testCase(test.file, test.titlePath(), result)).concat(hooks));
  });
}

// Helpers may clear the reporters, so this one is added when the first spec is defined.
function findJasmine() {
  if (args.some((arg) => arg.startsWith("--parallel="))) findParallelJasmine();
  let isFound = false;
  for (const name of ["describe", "it"]) {
    let define;
    Object.defineProperty(globalThis, name, {
      configurable: true,
      enumerable: true,
      set: (value) => (define = value),
      get() {
        if (define && globalThis.jasmine && !isFound) {
          isFound = true;
          followJasmine(globalThis.jasmine.getEnv());
        }
        return define;
      },
    });
  }
}

// The workers define the specs, and send their results to this process.
function findParallelJasmine() {
  const jasmines = require("module").createRequire(require("fs").realpathSync(args[1]));
  const { prototype } = jasmines("jasmine/parallel");
  const { configureEnv, execute } = prototype;
  let failsFast = false;
  prototype.configureEnv = function (settings) {
    failsFast = settings.stopOnSpecFailure;
    return configureEnv.call(this, settings);
  };
  prototype.execute = function (...options) {
    followJasmine(this, failsFast);
    return execute.apply(this, options);
  };
}

function followJasmine(jasmine, failsFast) {
  const report = startReport("jasmine");
  const [cases, workers] = [[], {}];
  // In a parallel run, an id starts with its worker's number, and nobody knows the total.
  const groupsOf = (id) => (workers[parseInt(id)] = workers[parseInt(id)] ?? []);
  let total;
  let done = 0;
  jasmine.addReporter({
    reporterCapabilities: { parallel: true },
    jasmineStarted: (run) => void (total = run.totalSpecsDefined),
    suiteStarted: ({ id, description }) => void groupsOf(id).push(description),
    specDone({ id, filename, description, status, failedExpectations: [error] }) {
      done++;
      const otherwise = { passed: "", failed: failure("it has no expectations") }[status] ?? SKIPPED;
      cases.push(testCase(filename, [...groupsOf(id), description], error ? failure(error) : otherwise));
    },
    suiteDone({ id, filename, failedExpectations: [error] = [] }) {
      if (error) cases.push(brokenHook(filename, [...groupsOf(id), EITHER_HOOK], failure(error)));
      groupsOf(id).pop();
    },
    jasmineDone(run) {
      const hasStopped = done < total || (failsFast && run.overallStatus === "failed");
      if (!hasStopped && !run.failedExpectations?.length) report(cases);
    },
  });
}

// Each test file has a thread or a process, which tells AVA what happens.
function followAva() {
  const report = startReport("ava");
  const threads = require("worker_threads");
  const processes = require("child_process");
  const files = [];
  const follow = (worker, options) => {
    const file = { options, tests: new Map(), hooks: new Map() };
    files.push(file);
    worker.on("message", (message) => hearFromAva(file, message?.ava ?? {}));
    worker.on("exit", (code) => (file.isBroken = file.isBroken || (code !== 0 && !file.isFinished)));
    return file;
  };
  threads.Worker = class extends threads.Worker {
    constructor(script, settings) {
      super(script, settings);
      if (settings?.workerData?.options?.file) follow(this, settings.workerData.options);
    }
  };
  const { fork } = processes;
  processes.fork = (script, ...settings) => {
    const child = fork(script, ...settings);
    if (!String(script).endsWith("/worker/base.js")) return child;
    // A process is told its file once it has started.
    const [file, send] = [follow(child), child.send];
    child.send = (message, ...rest) => {
      file.options = file.options ?? message.ava?.options;
      return send.call(child, message, ...rest);
    };
    return child;
  };
  require("module").syncBuiltinESMExports();
  process.on("exit", () => {
    const cases = [];
    for (const { options, tests, hooks, isBroken } of files) {
      const victims = [...tests.keys()].filter((title) => tests.get(title) === undefined);
      if (isBroken || !tests.size || (victims.length && !hooks.size)) return;
      victims.forEach((title) => tests.set(title, [...hooks.values()][0]));
      tests.forEach((result, title) => cases.push(testCase(options.file, [title], result)));
      hooks.forEach((result, title) => cases.push(brokenHook(options.file, [`${EITHER_HOOK}:`, title], result)));
    }
    report(cases);
  });
}

function hearFromAva(file, { type, title, skip, todo, knownFailing, err }) {
  if (type === "selected-test") file.tests.set(title, skip || todo ? SKIPPED : undefined);
  else if (type === "test-passed") file.tests.set(title, knownFailing ? EXPECTED_TO_FAIL : "");
  else if (type === "worker-finished") file.isFinished = true;
  else if (type === "test-failed" || type === "hook-failed") {
    const details = (err?.formattedDetails ?? err?.values ?? []).map((it) => `${it.label} ${it.formatted}`);
    (type === "test-failed" ? file.tests : file.hooks).set(title, failure([err?.message, ...details].join(" ")));
    if (file.options.failFast) file.isBroken = true;
  } else if (/^(uncaught-exception|unhandled-rejection|internal-error|process-exit)$/.test(type)) {
    file.isBroken = true;
  }
}

// A report is taken for the whole story, so a run that crashed or stopped early must write none.
function startReport(tool) {
  delete process.env.RALPH_TEST_REPORTS;
  return (cases) => {
    const fs = require("fs");
    fs.mkdirSync(`${reports}/${tool}`, { recursive: true });
    fs.writeFileSync(`${reports}/${tool}/${process.pid}.xml`, `<testsuite>${cases.join("\n")}</testsuite>`);
  };
}

function testCase(file, titles, result) {
  const group = escaped([file ?? "", ...titles.slice(0, -1)].join("::"));
  const place = file ? `file="${escaped(file)}"` : "";
  return `<testcase ${place} classname="${group}" name="${escaped(titles[titles.length - 1])}">${result}</testcase>`;
}

// With its groups in its name, it is not taken for another group's hook that has moved.
function brokenHook(file, titles, result) {
  return testCase(file, [titles.join(" ")], result);
}

function failure(error) {
  const message = String(error?.message ?? error).slice(0, 1000).replace(/\s+/g, " ");
  return `<failure message="${escaped(message)}"/>`;
}

function escaped(text) {
  const printable = String(text).replace(/[\0-\x08\x0b-\x1f\ufffe\uffff]/g, "");
  return printable.replace(/[&<>"\n]/g, (char) => `&#${char.charCodeAt(0)};`);
}
