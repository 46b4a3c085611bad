// Selects samples, and adds them up.

import { addWeight } from "./amounts.js";
import { ensure } from "./caches.js";

/** @typedef {import("./amounts.js").Weight} Weight */
/** @typedef {import("./profile.js").Sample} Sample */
/** @typedef {import("./profile.js").Site} Site */
/** @typedef {{sites: Site[], now: number, base: number}} Stack outermost first */
/**
 * @template Item
 * @typedef {{item: Item, self: Weight, total: Weight, lastCounted: Weight | null}} Row
 */

/**
 * A row of weights for each of some items, such as functions.
 * @template Item
 */
export class Tally {
	constructor() {
		/** @type {Map<unknown, Row<Item>>} */
		this.byKey = new Map();
	}

	/**
	 * A stack counts once in a total, however often the item is in it.
	 * @param {Item} item
	 * @param {Weight} stack
	 * @param {boolean} isInnermost
	 * @param {unknown} key items that share it share the first one's row
	 */
	count(item, stack, isInnermost = false, key = item) {
		let row = this.byKey.get(key);
		if (!row) {
			row = { item, self: sumWeights([]), total: sumWeights([]), lastCounted: null };
			this.byKey.set(key, row);
		}
		if (row.lastCounted !== stack)
			addWeight(row.total, stack);
		if (isInnermost)
			addWeight(row.self, stack);
		row.lastCounted = stack;
		return row;
	}

	/**
	 * The greatest totals first, which in a comparison are the greatest changes either way.
	 * Of equals the caller comes first.
	 * @param {import("./amounts.js").Scale} scale
	 */
	ranked(scale) {
		return [...this.byKey.values()].sort((left, right) =>
			Math.abs(scale.change(right.total)) - Math.abs(scale.change(left.total)) ||
			right.total.now - left.total.now || left.self.now - right.self.now);
	}
}

/** @param {Weight[]} weights */
export function sumWeights(weights) {
	const sum = { now: 0, base: 0 };
	for (const weight of weights)
		addWeight(sum, weight);
	return sum;
}

/** @param {Weight} weight */
export function hasWeight({ now, base }) {
	return now !== 0 || base !== 0;
}

/**
 * @param {Sample} sample
 * @param {number} type
 */
export function weightOf({ labels, values }, type) {
	return labels.isBase ? { now: 0, base: -values[type] } : { now: values[type], base: 0 };
}

/**
 * @param {Sample[]} samples
 * @param {string[][]} filters each a label, and the value that it must have
 */
export function filterSamples(samples, filters) {
	return samples.filter(({ labels }) =>
		filters.every(([key, value]) => labels.values.get(key) === value));
}

/**
 * The distinct stacks that have weight in a sample type.
 * @param {Sample[]} samples
 * @param {number} type
 * @param {string} frames which of each sample's
 */
export function sumStacks(samples, type, frames) {
	/** @type {Map<Site[], Stack>} */
	const stacks = new Map();
	for (const sample of samples) {
		const sites = sample.frames[frames];
		addWeight(ensure(stacks, sites, () => ({ sites, now: 0, base: 0 })),
			weightOf(sample, type));
	}
	return [...stacks.values()].filter(hasWeight);
}

/**
 * A row for each function, which one of its sites stands for, or else for each site.
 * @param {Stack[]} stacks
 * @param {boolean} byLine
 */
export function sumFunctions(stacks, byLine) {
	/** @type {Tally<Site>} */
	const tally = new Tally();
	for (const stack of stacks) {
		stack.sites.forEach((site, at) =>
			tally.count(site, stack, at === stack.sites.length - 1, byLine ? site : site.func));
	}
	return tally;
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
