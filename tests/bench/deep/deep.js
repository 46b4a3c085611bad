// Does what programs/deep.py does when it is gated, below the functions of a generated levels.js.
// usage: deep.js SECONDS
const { readSync, writeSync } = require("node:fs");

globalThis.busy = function busy(seconds) {
	const start = performance.now();
	let last = start;
	let stalled = 0;
	while (last - start < seconds * 1e3) {
		const now = performance.now();
		if (now - last > 0.005)
			stalled += now - last;
		last = now;
	}
	return stalled / (last - start);
};

const level1 = require(`${process.cwd()}/levels.js`);
for (let call = 0; call < 100000; call++) // So that the levels are compiled.
	level1(1e-6);
writeSync(1, "ready\n");
readSync(0, Buffer.alloc(1));
writeSync(1, `stalled ${level1(Number(process.argv[2]))}\n`);
readSync(0, Buffer.alloc(1));
