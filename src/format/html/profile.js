// Reads the JSON that html.c writes. page_tables.h describes its tables.

import { ensure } from "./caches.js";

/**
 * @typedef {object} Stored
 * @property {number} start
 * @property {number} duration
 * @property {boolean} byShare
 * @property {number} defaultType
 * @property {import("./amounts.js").SampleType[]} types
 * @property {string[]} comments
 * @property {string} languages those of the managed frames, as in "Python and Java"
 * @property {boolean} opensOnOwn
 * @property {boolean} isLatency
 * @property {boolean} hasSource
 * @property {string[]} texts
 * @property {number[]} cells
 * @property {number[]} functions
 * @property {number[]} sites
 * @property {number[]} sources
 * @property {number[]} calls
 * @property {number[]} views
 * @property {number[]} parked
 * @property {[string, string | number][][]} labelSets
 * @property {number[]} samples
 */
/**
 * @typedef {object} Func
 * @property {number} id its position among all
 * @property {string} key what a URL calls it
 * @property {string} kind
 * @property {string} name
 * @property {string} file or library
 * @property {string} path what is shown of that: the same, or a notebook cell's title
 * @property {number} line its first
 * @property {boolean} isOwn
 */
/**
 * @typedef {object} Site one line of a function
 * @property {number} id its position among all
 * @property {string} key
 * @property {Func} func
 * @property {string} file
 * @property {string} path
 * @property {number} line
 * @property {string} source
 */
/** @typedef {{line: Site | null, call: string, work: string, library: string}} Blame */
/** @typedef {{isBase: boolean, isParked: boolean, values: Map<string, string>}} Labels */
/**
 * @typedef {object} Sample
 * @property {Record<string, Site[]>} frames outermost first: all, managed, own and ownFunctions
 * @property {Blame} blame
 * @property {Labels} labels
 * @property {number[]} values
 */
/** @typedef {ReturnType<typeof readProfile>} Profile */

export const KINDS = ["python", "native", "kernel", "marker", "java", "javascript"];
// A process's name without its id.
export const PROGRAM = "program";
const BASE_LABEL = "pprof::base";
const ID_LABELS = new Map([["process", "pid"], ["thread", "tid"]]);
const NO_BLAME = { line: null, call: "", work: "", library: "" };

/**
 * @param {number[]} numbers
 * @param {number} width
 */
function rowsOf(numbers, width) {
	return Array.from({ length: numbers.length / width },
		(_, row) => numbers.slice(row * width, (row + 1) * width));
}

/**
 * What the address calls the view of the managed frames, as `--frames` would.
 * @param {Stored} stored
 */
export function managedView(stored) {
	return stored.languages === "Python" ? "python" : "managed";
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
 * With only the last folder, which tells one `views.py` from another.
 * @param {{path: string, line: number}} place
 */
export function spellShortPlace(place) {
	return spellPlace(place).split("/").slice(-2).join("/");
}

/**
 * Ids tell namesakes apart, except in a comparison, whose two runs share none.
 * @param {[string, string | number][]} pairs
 * @param {boolean} isComparison
 */
function readLabels(pairs, isComparison) {
	const all = new Map(pairs);
	const values = new Map();
	for (const [key, value] of pairs) {
		if (typeof value === "string" && key !== BASE_LABEL)
			values.set(key, value);
	}
	if (values.has("process") && !values.has(PROGRAM))
		values.set(PROGRAM, values.get("process"));
	for (const [key, idKey] of ID_LABELS) {
		if (all.has(idKey) && !isComparison)
			values.set(key, `${all.get(key) || ""} (${all.get(idKey)})`.trim());
	}
	return { isBase: all.get(BASE_LABEL) === "true", values };
}

/**
 * FNV-1a.
 * @param {string} text
 */
function hashText(text) {
	let hash = 0x811c9dc5;
	for (let at = 0; at < text.length; at++)
		hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
	return (hash >>> 0).toString(36);
}

/**
 * Keys come from names, not from positions, so that a link to `serve` still means the same function
 * when the page holds a later profile.
 * @param {Stored} stored
 */
function readSites(stored) {
	const { texts } = stored;
	/** @type {Map<string, Func | Site>} */
	const byKey = new Map();
	/**
	 * @template {Func | Site} Item
	 * @param {Item} item
	 */
	function register(item) {
		const stem = item.key;
		for (let count = 2; byKey.has(item.key); count++)
			item.key = `${stem}*${count}`;
		byKey.set(item.key, item);
		return item;
	}
	const cells = new Map(rowsOf(stored.cells, 2).map(([file, title]) => [file, texts[title]]));
	const functions = rowsOf(stored.functions, 4).map(([kind, name, file, line], id) => register({
		id, key: hashText(`${texts[name]} ${texts[file]} ${line}`), kind: KINDS[kind],
		name: texts[name], file: texts[file], path: cells.get(file) || texts[file], line,
		isOwn: false,
	}));
	const sites = rowsOf(stored.sites, 3).map(([func, file, line], id) => register({
		id, key: `${functions[func].key}_${line}`, func: functions[func],
		file: texts[file], path: cells.get(file) || texts[file], line, source: "",
	}));
	for (const [site, text] of rowsOf(stored.sources, 2))
		sites[site].source = texts[text];
	return { sites, byKey };
}

/**
 * @param {Stored} stored
 * @param {Site[]} sites
 * @param {Labels[]} labelSets
 * @returns {Sample[]}
 */
function readSamples(stored, sites, labelSets) {
	const { texts, calls } = stored;
	/** @type {Map<number, Site[]>} */
	const stacks = new Map();
	/** @param {number} innermost */
	const sitesOf = innermost => ensure(stacks, innermost, () => {
		const found = [];
		for (let call = innermost; call; call = calls[2 * call - 2])
			found.push(sites[calls[2 * call - 1]]);
		return found.reverse();
	});
	const views = rowsOf(stored.views, 8).map(row => {
		const [all, managed, own, ownFunctions] = row.slice(0, 4).map(sitesOf);
		const [call, work, library] = row.slice(5).map(text => texts[text]);
		const line = row[4] ? sites[row[4] - 1] : null;
		ownFunctions.forEach(({ func }) => { func.isOwn = true; });
		const frames = { all, [managedView(stored)]: managed, own, ownFunctions };
		return { frames, blame: { line, call, work, library } };
	});
	return rowsOf(stored.samples, 2 + stored.types.length).map(([stack, labels, ...values]) => {
		const { frames, blame } = views[stack] ||
			{ frames: { all: sitesOf(stack) }, blame: NO_BLAME };
		return { frames, blame, labels: labelSets[labels], values };
	});
}

/** @param {Stored} stored */
export function readProfile(stored) {
	const isComparison = stored.labelSets.some(pairs => readLabels(pairs, true).isBase);
	const parked = new Set(stored.parked);
	const labelSets = stored.labelSets.map((pairs, set) =>
		({ ...readLabels(pairs, isComparison), isParked: parked.has(set) }));
	const { sites, byKey } = readSites(stored);
	const samples = readSamples(stored, sites, labelSets);
	return { stored, sites, byKey, samples, isComparison, hasViews: stored.views.length > 0 };
}

/**
 * The function that a key names, itself or by one of its lines.
 * @param {Profile} profile
 * @param {string} key
 */
export function functionByKey(profile, key) {
	const item = profile.byKey.get(key);
	return item && "func" in item ? item.func : item || null;
}
