// Node loads this before every script of a check. It asks Jest and Vitest to name each test and
// to go on after a failure, unless the command says otherwise. Other scripts are left alone.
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
