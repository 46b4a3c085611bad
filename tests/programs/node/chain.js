// Prints "ready", then is busy in first > second > third > fourth, or as the argument says.
"use strict";
const fs = require("fs");
const { Worker, isMainThread } = require("worker_threads");

function fourth(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum * 31 + i) % 1000003;
  return sum;
}

function third(work) {
  return work() + 1;
}

const second = (work) => {
  return third(work) + 1;
};

function first(work) {
  return second(work) + 1;
}

function compute() {
  return fourth(3000);
}

// The optimising compilers have had their turn by the time that it says that it is ready.
function spin(work) {
  for (let round = 0; ; round++) {
    if (round === 5000) fs.writeSync(1, "ready\n");
    first(work);
  }
}

function sleep() {
  fs.writeSync(1, "ready\n");
  return fs.readSync(0, Buffer.alloc(1));
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : first(sleep);
}

const scenes = {
  calls: () => spin(function brief() { return fourth(1); }),
  busy: () => spin(compute),
  worker: () => new Worker(__filename),
  sleep: () => descend(Number(process.argv[3] ?? 0)),
  addon() {
    const addon = require(process.argv[3]);
    const zeroes = fs.openSync("/dev/zero");
    const buffer = Buffer.alloc(1 << 18);
    const readZeroes = () => fs.readSync(zeroes, buffer);
    spin(function enter() {
      return addon.relay(readZeroes);
    });
  },
  crash() {
    const addon = require(process.argv[3]);
    sleep();
    first(function fall() {
      return addon.crash();
    });
  },
};
scenes[isMainThread ? process.argv[2] : "busy"]();
