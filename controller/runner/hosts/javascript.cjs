// Runs one JavaScript tool. The job comes on stdin; messages leave by the descriptor that argv names.
"use strict";

const { readFileSync, writeSync } = require("node:fs");
const { createRequire } = require("node:module");
const { inspect } = require("node:util");
const vm = require("node:vm");

const { parse, stringify } = JSON;
const channel = Number(process.argv.pop());

function send(line) {
  const bytes = Buffer.from(`${line}\n`);
  for (let sent = 0; sent < bytes.length; ) sent += writeSync(channel, bytes, sent);
}

// Buffered logs would be lost at the end, and a flood of them would pass for a memory hog.
for (const stream of [process.stdout, process.stderr]) stream._handle?.setBlocking?.(true);
send("ready");
const job = parse(readFileSync(0, "utf8"));
const stores = new Map(Object.entries(job.memory));

function finish(outcome) {
  send(stringify(outcome));
  // The parent reads this process's peak memory, and then ends it.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function userLines(error) {
  const places = String(error?.stack ?? "").split("\n").filter((line) => /^\s+at /.test(line) || line.startsWith(job.path));
  return places.map((line) => parseInt(line.split(`${job.path}:`)[1], 10)).filter(Number.isInteger);
}

function fail(error) {
  if (!(error instanceof Error)) return finish({ error: `the code threw ${inspect(error)}` });
  if (error.message === "Array buffer allocation failed") return finish({ outOfMemory: true });
  const message = String(error.message).split("\nRequire stack:")[0];
  const cause = error.cause?.message ? ` (${error.cause.message})` : "";
  finish({ error: `${error.name}: ${message}${cause}`, lines: userLines(error) });
}

// JSON.stringify would quietly turn these into null or {}.
function refuseLoss(key, value) {
  if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`it holds ${value}`);
  if (value instanceof Map || value instanceof Set) throw new TypeError(`it holds a ${value.constructor.name}`);
  if (key === "" && ["function", "symbol"].includes(typeof value)) throw new TypeError(`it is a ${typeof value}`);
  return value;
}

const copy = (value) => parse(stringify(value, refuseLoss) ?? "null");

function succeed(result) {
  try {
    finish({ output: copy(result), memory: Object.fromEntries(stores) });
  } catch (error) {
    finish({ error: `the result is not JSON: ${String(error?.message).split("\n")[0]}` });
  }
}

// Two spellings of one URL give the same text.
function comparable(text) {
  const url = new URL(text);
  url.searchParams.sort();
  return `${url.origin}${url.pathname}?${url.searchParams}`;
}

// Both end the run on the spot, so that no catch in the code can hide the call.
function cannedAnswer(method, url) {
  const fits = (answer) => (answer.method ?? method) === method && comparable(answer.url) === comparable(url);
  return job.http.find(fits) ?? finish({ unanswered: url, method, lines: userLines(new Error()) });
}

function refuseConnection(...given) {
  const [target, host] = given.flat();
  finish({ connection: String(target?.host ?? target?.path ?? (typeof host === "string" ? host : target)), lines: userLines(new Error()) });
}

async function cannedFetch(resource, options) {
  const request = new Request(resource, options);
  request.signal.throwIfAborted();
  let [method, url] = [request.method.toUpperCase(), request.url];
  for (let redirects = 0; redirects <= 20; redirects++) {
    const { status, headers, body } = cannedAnswer(method, url);
    if (![301, 302, 303, 307, 308].includes(status) || !headers.location || request.redirect === "manual") {
      const statusText = require("node:http").STATUS_CODES[status];
      const response = new Response((method !== "HEAD" && body) || null, { status, statusText, headers });
      return Object.defineProperties(response, { url: { value: url }, redirected: { value: redirects > 0 } });
    }
    if (request.redirect === "error") break;
    if (status === 303 || (status < 303 && method === "POST")) method = "GET";
    url = new URL(headers.location, url).href;
  }
  throw new TypeError("fetch failed", { cause: new Error("redirected too often") });
}

if (job.http) {
  globalThis.fetch = cannedFetch;
  require("node:net").Socket.prototype.connect = refuseConnection;
}

function nodeFetch() {
  if (typeof fetch !== "function") throw new Error("node-fetch needs Node.js 18 or later");
  const builtIn = fetch;
  const wrapper = (...given) => builtIn(...given);
  return Object.assign(wrapper, { default: wrapper, Headers, Request, Response });
}

const requireHere = createRequire(`${process.cwd()}/tool.js`);
// As globals, so that the code may declare the same names for itself.
Object.assign(globalThis, {
  require: (name) => (name === "node-fetch" ? nodeFetch() : requireHere(name)),
  env: job.env,
  memory: {
    get_content: async (store) => copy(stores.get(store) ?? {}),
    set_content: async (store, fields) => void stores.set(store, { ...stores.get(store), ...copy(fields) }),
    delete_content: async (store) => void stores.delete(store),
  },
});
const argument = (name) => (Object.hasOwn(job.arguments, name) ? job.arguments[name] : undefined);
for (const name of job.names) globalThis[`$${name}`] = argument(name);

function canBeBare(name) {
  // Code that says $memory for its parameter still means the global by memory.
  if (name in globalThis && new RegExp(`\\$${name}\\b`).test(job.code)) return false;
  try {
    new vm.Script(`(async function (${name}) {})`);
    return true;
  } catch {
    return false;
  }
}
// Bound in an outer function, so that they neither replace this host's globals nor clash with the code's own names.
const bareNames = job.names.filter(canBeBare);

process.exit = (status) =>
  finish({ error: `the code called process.exit(${status ?? ""}); use return instead`, lines: userLines(new Error()) });
process.on("uncaughtException", fail);
process.on("unhandledRejection", fail);
process.on("beforeExit", () => finish({ error: "the code waits for a promise that never settles" }));

try {
  const bind = vm.runInThisContext(`(${bareNames}) => (async function () {\n${job.code}\n})`, {
    filename: job.path,
    lineOffset: job.line - 2,
    importModuleDynamically: vm.constants?.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  });
  bind(...bareNames.map(argument))().then(succeed, fail);
} catch (error) {
  // Past the last line, the parser would complain of the wrapper's brackets, which the user never wrote.
  if (userLines(error)[0] >= job.line + job.code.split("\n").length) error.message = "Unexpected end of input";
  fail(error);
}
