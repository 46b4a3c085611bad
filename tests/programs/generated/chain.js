// Prints "ready", then is busy in step1 > step2 > ... > step5, each of which also does some work.
// Between the calls, other calls leave their return addresses behind.
"use strict";

function step5(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

function step4(count) {
  const items = Array.from({ length: 20 }, (_, i) => ({ i }));
  return step5(count) + items.length;
}

function step3(count) {
  const [a, b, c] = [Date.now(), Math.random(), JSON.stringify({ count }).length];
  return step4(count) + a * b + c;
}

function step2(count) {
  return /\d+x/.test(`${count}x`) ? step3(count) + 1 : 0;
}

function step1(count) {
  return step2(count) + new Map([[count, 1]]).size;
}

function turn() {
  for (let i = 0; i < 2000; i++) step1(i % 1000);
  setImmediate(turn);
}

console.log("ready");
setImmediate(turn);
