// Makes every kind of call for ever, with a Map at the bottom of each for call_sites.js.
"use strict";
const vm = require("vm");

const map = new Map();
const touch = (value) => map.set(0, value).get(0);

class Shape {
  side = touch(2);
  constructor(name) {
    this.name = touch(name);
  }
  get area() {
    return touch(this.side) ** 2;
  }
  static #hidden() {
    return touch(1);
  }
  static make() {
    return Shape.#hidden() + new Square("größe").area;
  }
}

class Square extends Shape {
  constructor(name) {
    super(name);
  }
}

function* counting(limit) {
  for (let i = 0; i < limit; i++) yield touch(i);
}

function 再帰(depth) {
  return depth ? 再帰(depth - 1) + 1 : touch(depth);
}

const tools = {};
tools.inferred = function () {
  return [3, 1, 2].sort((a, b) => touch(a - b)).map(touch).length;
};

function thrower(value) {
  try {
    throw touch(value);
  } catch {
    return "a-b".replace(/-/, () => touch("+"));
  }
}

// More variables than a scope lists by name, and enough bytecode for wide operands.
const names = Array.from({ length: 300 }, (_, i) => `v${i}`);
const crowded = vm.runInThisContext(
  `(function crowded(touch) {\r\n${names.map((name) => `let ${name} = touch(1);\r\n`).join("")}` +
    `return (() => touch(${names.join("+")}))(); })`,
  { filename: "crowded.js", lineOffset: 10, columnOffset: 5 },
);

async function turn(round) {
  for (let i = 0; i < 200; i++) {
    // A new type now and then makes optimised code give up.
    thrower(round % 50 ? i : `${i}`);
    Shape.make();
    tools.inferred();
    再帰(i % 20);
    for (const value of counting(3)) touch(value);
    JSON.parse("[1]", (_, value) => touch(value));
    if (i % 50 === 0) crowded(touch);
    if (i % 20 === 0) touch(class { field = 1; static count = 再帰(0) + touch(i); });
    if (i % 10 === 0) touch(await i);
  }
  setImmediate(turn, round + 1);
}

turn(0);
