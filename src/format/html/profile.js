// Reads the JSON that html.c writes, and selects samples from it.

/**
 * @typedef {object} Stored
 * @property {number} start
 * @property {number} duration
 * @property {boolean} byShare
 * @property {number} defaultType
 * @property {import("./amounts.js").SampleType[]} types
 * @property {string[]} comments
 * @property {string[]} texts
 * @property {number[]} functions
 * @property {number[]} sites
 * @property {number[]} calls
 * @property {[string, string | number][][]} labelSets
 * @property {number[]} samples
 */
/** @typedef {{kind: string, name: string, path: string, line: number}} Func */
/** @typedef {{func: Func, path: string, line: number}} Site */
/** @typedef {{sites: Site[], now: number, base: number}} Stack outermost first */
/** @typedef {{isBase: boolean, values: Map<string, string>}} Labels */
/** @typedef {{sites: Site[], labels: Labels, values: number[]}} Sample */

export const KINDS = ["python", "native", "kernel", "marker"];
const BASE_LABEL = "pprof::base";
const ID_LABELS = new Map([["process", "pid"], ["thread", "tid"]]);

/**
 * @param {number[]} numbers
 * @param {number} width
 */
function rowsOf(numbers, width) {
	return Array.from({ length: numbers.length / width },
		(_, row) => numbers.slice(row * width, (row + 1) * width));
}

/** @param {string} path */
export function baseName(path) {
	return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {{path: string, line: number}} place */
export function spellPlace(place) {
	return place.line ? `${place.path}:${place.line}` : place.path;
}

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
 * Ids tell namesakes apart, except in a comparison, whose two runs share none.
 * @param {[string, string | number][]} pairs
 * @param {boolean} isComparison
 * @returns {Labels}
 */
function readLabels(pairs, isComparison) {
	const all = new Map(pairs);
	const values = new Map();
	for (const [key, value] of pairs) {
		if (typeof value === "string" && key !== BASE_LABEL)
			values.set(key, value);
	}
	for (const [key, idKey] of ID_LABELS) {
		if (all.has(idKey) && !isComparison)
			values.set(key, `${all.get(key) || ""} (${all.get(idKey)})`.trim());
	}
	return { isBase: all.get(BASE_LABEL) === "true", values };
}

/**
 * Two versions of a program are often in two directories. As in the text format, a function that
 * is gone and one that is new are the same if they alone have their name and their file's name.
 * @param {Sample[]} samples
 * @param {Site[]} sites
 */
function joinMovedFunctions(samples, sites) {
	const [before, after] = [new Set(), new Set()];
	for (const sample of samples) {
		for (const site of sample.sites)
			(sample.labels.isBase ? before : after).add(site.func);
	}
	/** @type {Map<string, Func[]>} */
	const namesakes = new Map();
	for (const func of [...before, ...after]) {
		const key = [func.kind, func.name, baseName(func.path)].join("\n");
		if (before.has(func) !== after.has(func))
			ensure(namesakes, key, () => []).push(func);
	}
	const moves = new Map();
	for (const [gone, added, third] of namesakes.values()) {
		if (before.has(gone) && after.has(added) && !third)
			moves.set(gone, added);
	}
	for (const site of sites)
		site.func = moves.get(site.func) || site.func;
}

/** @param {Stored} stored */
export function readProfile(stored) {
	const { texts, calls } = stored;
	const isComparison = stored.labelSets.some(pairs => readLabels(pairs, true).isBase);
	const labelSets = stored.labelSets.map(pairs => readLabels(pairs, isComparison));
	const functions = rowsOf(stored.functions, 4).map(([kind, name, path, line]) =>
		({ kind: KINDS[kind], name: texts[name], path: texts[path], line }));
	const sites = rowsOf(stored.sites, 3).map(([func, path, line]) =>
		({ func: functions[func], path: texts[path], line }));

	/** @param {number} innermost */
	function sitesOf(innermost) {
		const found = [];
		for (let call = innermost; call; call = calls[2 * call - 2])
			found.push(sites[calls[2 * call - 1]]);
		return found.reverse();
	}

	/** @type {Map<number, Site[]>} */
	const stacks = new Map();
	const rows = rowsOf(stored.samples, 2 + stored.types.length);
	const samples = rows.map(([call, labels, ...values]) =>
		({ sites: ensure(stacks, call, () => sitesOf(call)), labels: labelSets[labels], values }));
	if (isComparison)
		joinMovedFunctions(samples, sites);
	return { functions, samples, isComparison };
}

/**
 * @param {Sample[]} samples
 * @param {Map<string, string>} filters the value that each of some labels must have
 */
export function filterSamples(samples, filters) {
	const wanted = [...filters];
	return samples.filter(({ labels }) =>
		wanted.every(([key, value]) => labels.values.get(key) === value));
}

/**
 * The distinct stacks that have weight in a sample type.
 * @param {Sample[]} samples
 * @param {number} type
 */
export function sumStacks(samples, type) {
	/** @type {Map<Site[], Stack>} */
	const stacks = new Map();
	for (const { sites, labels, values } of samples) {
		const stack = ensure(stacks, sites, () => ({ sites, now: 0, base: 0 }));
		if (labels.isBase)
			stack.base -= values[type];
		else
			stack.now += values[type];
	}
	return [...stacks.values()].filter(stack => stack.now || stack.base);
}

/**
 * The values of a label with their weights, heaviest first. Samples without it count as "".
 * @param {Sample[]} samples
 * @param {string} key
 * @param {number} type
 */
export function weighLabel(samples, key, type) {
	/** @type {Map<string, number>} */
	const weights = new Map();
	for (const { labels, values } of samples) {
		const value = labels.values.get(key) || "";
		weights.set(value, (weights.get(value) || 0) + Math.abs(values[type]));
	}
	return [...weights].sort((left, right) => right[1] - left[1]);
}
