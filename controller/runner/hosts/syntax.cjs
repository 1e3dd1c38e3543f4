// Parses function bodies, and runs none. It reads a JSON list of them, and prints for each null or its fault.
"use strict";

const { readFileSync } = require("node:fs");
const vm = require("node:vm");

const AsyncFunction = (async () => {}).constructor;

function fault(code) {
  try {
    // Unlike a script, this refuses a body that closes its own function and opens another.
    new AsyncFunction(code);
    return null;
  } catch (error) {
    const line = lineOf(code);
    // Past the last line, the parser would complain of the wrapper's brackets, which the user never wrote.
    const message = line > code.split("\n").length ? "Unexpected end of input" : error.message;
    return { error: `${error.name}: ${message}`, line };
  }
}

// Only a script's error tells its line.
function lineOf(code) {
  try {
    new vm.Script(`(async function () {\n${code}\n})`, { filename: "tool", lineOffset: -1 });
  } catch (error) {
    return Number(/^tool:(\d+)/.exec(error.stack)?.[1] ?? 1);
  }
  return 1;
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(fault)));
