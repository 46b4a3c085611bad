// Ways to work a thing out only once.

/**
 * @template Key, Value
 * @param {Map<Key, Value>} map
 * @param {Key} key
 * @param {() => Value} make
 */
export function ensure(map, key, make) {
	let value = map.get(key);
	if (value === undefined)
		map.set(key, value = make());
	return value;
}

/**
 * A function that repeats its last result for as long as it is given the same inputs. With these
 * the whole page can be drawn from the state each time, at the cost of only what has changed.
 * @template {unknown[]} Inputs
 * @template Result
 * @param {(...inputs: Inputs) => Result} make
 * @returns {(...inputs: Inputs) => Result}
 */
export function remembering(make) {
	/** @type {{inputs: Inputs, result: Result} | null} */
	let last = null;
	return (...inputs) => {
		if (!last || last.inputs.some((input, at) => input !== inputs[at]))
			last = { inputs, result: make(...inputs) };
		return last.result;
	};
}
