// The fields of the page's state, and the values that each can have.

import { PROGRAM, managedView } from "./profile.js";
import { weighLabel } from "./sums.js";

/** @typedef {import("./store.js").Field} Field */

export const FIRST_FILTERS =
	["request", "container", "unit", PROGRAM, "process", "thread", "state"];
const MOST_FILTERS = 10;
const LISTINGS = ["own-lines", "task-lines", "parked-lines", "own-functions", "libraries",
	"functions", "callers", "callees", "function-lines"];

/**
 * The labels that have several values, and so a menu.
 * @param {import("./profile.js").Profile} profile
 */
export function filterKeys({ samples }) {
	const keys = new Set(FIRST_FILTERS);
	for (const { values } of new Set(samples.map(sample => sample.labels)))
		values.forEach((_, key) => keys.add(key));
	/** @param {string} key */
	const countValues = key => weighLabel(samples, key, 0).length;
	// With one process of each name, that menu would repeat the next.
	if (countValues(PROGRAM) === countValues("process"))
		keys.delete(PROGRAM);
	/** @type {string[]} */
	const found = [];
	for (const key of keys) {
		if (found.length < MOST_FILTERS && countValues(key) > 1)
			found.push(key);
	}
	return found;
}

/**
 * What the state calls each sample type: its name, unless an earlier one has that.
 * @param {import("./profile.js").Stored} stored
 */
export function typeKeys({ types }) {
	const names = types.map(({ name }) => name);
	return names.map((name, at) => names.indexOf(name) === at ? name : `${name} ${at}`);
}

/**
 * The default type, unless only another has weight, as when no thread waited for the GIL.
 * @param {import("./profile.js").Profile} profile
 */
function firstType({ stored, samples }) {
	const order = [stored.defaultType, ...[...stored.types.keys()].reverse()];
	const weighty = order.filter(type => samples.some(({ values }) => values[type]));
	return [...weighty, stored.defaultType][0];
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {string[]} filters
 */
export function fieldsFor(profile, filters) {
	const { stored, isComparison } = profile;
	/** @type {(initial: string, others: string[]) => Field} */
	const oneOf = (initial, others) => ({ initial, accepts: value => others.includes(value) });
	/** @type {(pattern: RegExp) => Field} */
	const like = pattern => ({ initial: "", accepts: value => pattern.test(value) });
	const flag = oneOf("", ["1"]);
	const steps = like(/^[\w*.-]+$/);
	const types = typeKeys(stored);
	/** @type {Record<string, Field>} */
	const fields = {
		frames: oneOf(stored.opensOnOwn ? "own" : "all",
			profile.hasViews ? ["own", managedView(stored), "all"] : []),
		show: oneOf(types[firstType(profile)], types),
		compare: isComparison ? oneOf(stored.byShare ? "share" : "time", ["share", "time"])
			: oneOf("", []),
		widths: oneOf("both", isComparison ? ["now", "base"] : []),
		awake: oneOf("", stored.parked.length ? ["1"] : []),
		search: like(/^/),
		inverted: flag,
		lines: flag,
		zoom: steps,
		invertedZoom: steps,
		selected: { initial: "", accepts: key => profile.byKey.has(key) },
		sort: like(/^\w+$/),
		reversed: flag,
	};
	for (const key of filters) {
		const values = weighLabel(profile.samples, key, 0).map(([value]) => value);
		fields[`where.${key}`] = oneOf("", values);
	}
	for (const id of LISTINGS)
		fields[`rows.${id}`] = like(/^[1-9]\d{0,8}$/);
	return new Map(Object.entries(fields));
}
