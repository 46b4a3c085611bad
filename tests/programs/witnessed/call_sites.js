// Runs a program, and now and then writes V8's own account of the stack and sends itself SIGUSR2.
// The moments come from wrapping methods that programs call all the time, from any tier of code.
//
// usage: call_sites.js SEED PERIOD PROGRAM [ARGUMENT...]
"use strict";
const fs = require("fs");

let [seed, period] = process.argv.splice(2, 2).map(Number);
let countdown = Infinity;

function describe(site) {
  return [site.getFunctionName(), site.getFileName(), site.getLineNumber(), site.getColumnNumber()];
}

function testify() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  countdown = Infinity;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => !site.isAsync()).map(describe);
  // stacktap goes first, since V8 fills in what it has left for later while it makes a trace.
  process.kill(process.pid, "SIGUSR2");
  Error.captureStackTrace(holder, testify);
  const line = JSON.stringify(holder.stack);
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  fs.writeSync(1, line + "\n");
  seed = (seed * 48271) % 2147483647;
  countdown = 1 + (seed % (2 * period));
}

function wrap(owner, name) {
  const original = owner[name];
  owner[name] = function wrapped(first, second) {
    if (--countdown === 0) testify();
    return original.call(this, first, second);
  };
}

wrap(Map.prototype, "get");
wrap(Map.prototype, "set");
process.on("SIGUSR2", () => {});
fs.writeSync(1, "ready\n");
fs.readSync(0, Buffer.alloc(1));
countdown = period;
process.argv.splice(1, 1);
require(process.argv[1]);
