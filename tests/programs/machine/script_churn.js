// Prints "ready", and then for ever makes a function of a new name, runs it until it is optimised,
// and drops it. It rests for two thirds of the time.
let number = 0;

function churn() {
	const source = `(function work${++number}(value) {
		for (let i = 0; i < 100; i++)
			value = [(value * 31 + i) % 1000003][0];
		return value;
	})`;
	const work = number % 2 ? eval(source) : new Function(`return ${source}`)();
	for (let value = 0, end = performance.now() + 10; performance.now() < end;)
		value = work(value);
	setTimeout(churn, 20);
}

console.log("ready");
churn();
