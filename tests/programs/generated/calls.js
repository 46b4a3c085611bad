// Spends its time entering and leaving functions, each of which is always at the same depth.
"use strict";

function step4(n) { return n & 1 ? n + 1 : n * 2; }
function step3(n) { return n % 3 ? step4(n) + 1 : step4(n + 1) + 2; }
function step2(n) { return step3(n) + step3(n + 1); }

function step1() {
  let sum = 0;
  for (let i = 0; i < 20000; i++) sum ^= step2(i);
  return sum;
}

for (let i = 0; i < 100; i++) step1();
require('fs').writeSync(1, 'ready\n');
for (;;) step1();
