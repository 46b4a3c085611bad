// Finds the sites that a search matches.

import { ensure } from "./caches.js";
import { spellPlace } from "./profile.js";
import { sumWeights } from "./sums.js";

/** @typedef {import("./profile.js").Site} Site */
/**
 * @typedef {object} Found
 * @property {Uint8Array | null} sites by id, 1 for each that matches; null without a search
 * @property {string} problem
 * @property {boolean} isPending a regex is still running, and `sites` are the last search's
 */

const REGEX_DEADLINE_MS = 3000;

/** The worker's whole script. A regex can take for ever, and only a worker can be stopped. */
function answerRegexes() {
	/** @type {string[]} */
	let texts = [];
	onmessage = ({ data }) => {
		if (Array.isArray(data))
			texts = data;
		else
			postMessage(Uint8Array.from(texts, text => Number(data.test(text))));
	};
}

/** The page's policy takes a script's address only from here, where browsers know trusted types. */
function workerAddress() {
	const script = new Blob([`(${answerRegexes})()`], { type: "text/javascript" });
	const rules = { createScriptURL: () => URL.createObjectURL(script) };
	const { trustedTypes } = /** @type {any} */ (window);
	return (trustedTypes ? trustedTypes.createPolicy("search", rules) : rules).createScriptURL("");
}

/**
 * Each distinct text that can be searched, and for each site the positions of its own.
 * @param {Site[]} sites
 */
function indexTexts(sites) {
	/** @type {Map<string, number>} */
	const positions = new Map();
	/** @param {string} text */
	const positionOf = text => ensure(positions, text, () => positions.size);
	const ofSites = sites.map(site => ({
		words: [site.func.name, site.func.path, site.path].map(positionOf),
		place: positionOf(spellPlace(site)),
		start: positionOf(spellPlace(site.func)),
	}));
	const texts = [...positions.keys()];
	return { ofSites, texts, lowered: texts.map(text => text.toLowerCase()) };
}

export class Search {
	/**
	 * @param {Site[]} sites
	 * @param {() => void} onLateResult
	 */
	constructor(sites, onLateResult) {
		this.sites = sites;
		this.onLateResult = onLateResult;
		/** @type {ReturnType<typeof indexTexts> | null} */
		this.knownIndex = null;
		this.query = "";
		/** @type {Found} */
		this.found = { sites: null, problem: "", isPending: false };
		/** @type {Worker | null} */
		this.worker = null;
		this.address = "";
		this.deadline = 0;
	}

	index() {
		return this.knownIndex = this.knownIndex || indexTexts(this.sites);
	}

	/** @param {string} typed */
	find(typed) {
		const query = typed.trim();
		if (query === this.query)
			return this.found;
		this.query = query;
		if (this.found.isPending)
			this.stopWorker();
		const regex = /^\/(.+)\/([gimsu]*)$/.exec(query);
		if (regex)
			this.startRegex(regex[1], regex[2].replace("g", ""));
		else
			this.settle(query ? this.findText(query.toLowerCase()) : null);
		return this.found;
	}

	/**
	 * @param {Uint8Array | null} sites
	 * @param {string} problem
	 */
	settle(sites, problem = "") {
		clearTimeout(this.deadline);
		// Most keys match what the last one did, and then nothing needs to be drawn again.
		const last = this.found.sites;
		const isSame = last && sites && sites.every((hit, id) => hit === last[id]);
		this.found = { sites: isSame ? last : sites, problem, isPending: false };
	}

	/**
	 * `app.py:10` is that line, not line 100 nor that of `webapp.py`. If no sample was there, it is
	 * a function that begins there, as the table spells its place.
	 * @param {string} query
	 */
	findText(query) {
		const { ofSites, lowered } = this.index();
		const isPlace = /:\d+$/.test(query);
		// The colon that has just been typed after a file's name is not yet a part of the search.
		const word = query.replace(/(\.\w+):$/, "$1");
		const ending = /^[:/]/.test(query) ? query : `/${query}`;
		const hits = lowered.map(text =>
			isPlace ? text === query || text.endsWith(ending) : text.includes(word));
		const found = new Uint8Array(ofSites.map(({ words, place }) =>
			Number(words.some(at => hits[at]) || isPlace && hits[place])));
		return isPlace && !found.includes(1)
			? new Uint8Array(ofSites.map(({ start }) => Number(hits[start]))) : found;
	}

	/**
	 * @param {string} source
	 * @param {string} flags
	 */
	startRegex(source, flags) {
		let pattern;
		try {
			pattern = new RegExp(source, flags);
		} catch (error) {
			const { message } = /** @type {Error} */ (error);
			return this.settle(null, `Bad regex: ${message.split(": ").pop()}`);
		}
		this.found = { sites: this.found.sites, problem: "", isPending: true };
		this.deadline = setTimeout(() => this.giveUp("This regex takes too long"),
			REGEX_DEADLINE_MS);
		this.worker = this.worker || this.startWorker();
		this.worker.postMessage(pattern);
	}

	startWorker() {
		const { ofSites, texts } = this.index();
		this.address = this.address || workerAddress();
		const worker = new Worker(this.address);
		worker.onmessage = ({ data: hits }) => {
			this.settle(new Uint8Array(ofSites.map(({ words, place }) =>
				Number(words.some(at => hits[at]) || hits[place]))));
			this.onLateResult();
		};
		worker.onerror = event => {
			event.preventDefault();
			this.giveUp("The browser could not run this regex");
		};
		worker.postMessage(texts);
		return worker;
	}

	stopWorker() {
		clearTimeout(this.deadline);
		if (this.worker) {
			this.worker.onmessage = this.worker.onerror = null;
			this.worker.terminate();
		}
		this.worker = null;
	}

	/** @param {string} problem */
	giveUp(problem) {
		this.stopWorker();
		this.settle(null, problem);
		this.onLateResult();
	}
}

/**
 * The distinct sites of some stacks.
 * @param {import("./sums.js").Stack[]} stacks
 * @param {Site[]} all
 */
export function sitesIn(stacks, all) {
	const isSeen = new Uint8Array(all.length);
	for (const { sites } of stacks) {
		for (const { id } of sites)
			isSeen[id] = 1;
	}
	return all.filter(({ id }) => isSeen[id]);
}

/**
 * What some sites amount to among the stacks that are shown.
 * @param {import("./sums.js").Stack[]} stacks
 * @param {Site[]} shown the sites of those
 * @param {Uint8Array} sites
 */
export function weighMarks(stacks, shown, sites) {
	// Every function has a site, so their ids are no greater.
	const functions = new Uint8Array(sites.length);
	for (const { id, func } of shown)
		functions[func.id] |= sites[id];
	const weight = sumWeights(stacks.filter(stack => stack.sites.some(({ id }) => sites[id])));
	return { sites, functions, weight };
}

/** @typedef {ReturnType<typeof weighMarks>} Marks */
