// Compiles scripts of one shape, runs them through fresh closures, and lets them die, for ever.
// Script N is named gN.js and has N % 50 empty lines; then come aN, which calls bN, which calls cN.
"use strict";
const fs = require("fs");
const vm = require("vm");

function run(n) {
  const source = `${"\n".repeat(n % 50)}(function a${n}(count) { const kept = [count]; return (
    function b${n}() { return (
      function c${n}() { let last; for (let i = 0; i < kept[0]; i++) last = { i }; return last.i; }
    )() + 1; })() + 1; })`;
  const outermost = vm.runInThisContext(source, { filename: `g${n}.js` });
  // Some get hot enough to be optimised, and then are given what they do not expect.
  for (let i = 0; i < (n % 4 ? 300 : 6000); i++) outermost(i % 2000 === 1999 ? 99.5 : 100);
}

fs.writeSync(1, "ready\n");
for (let n = 10000; ; n++) {
  run(n);
  if (n % 4 === 0) global.gc();
}
