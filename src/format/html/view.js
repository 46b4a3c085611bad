// What follows from the state, for all parts of the page to draw.

import { Scale } from "./amounts.js";
import { remembering } from "./caches.js";
import { functionByKey } from "./profile.js";
import { sitesIn, weighMarks } from "./search.js";
import { typeKeys } from "./state.js";
import { filterSamples, sumStacks, sumWeights } from "./sums.js";
import { plant } from "./tree.js";

/** @typedef {import("./profile.js").Sample} Sample */
/** @typedef {import("./sums.js").Stack} Stack */
/** @typedef {import("./store.js").State} State */
/** @typedef {ReturnType<ReturnType<typeof viewer>>} View */

/**
 * Each direction has a zoom of its own, so that inverting twice loses nothing.
 * @param {State} state
 */
export function zoomField(state) {
	return state.inverted ? "invertedZoom" : "zoom";
}

/**
 * Gives the function from a state to its view.
 * @param {import("./profile.js").Profile} profile
 * @param {string[]} filters the labels that have a menu
 * @param {import("./search.js").Search} search
 */
export function viewer(profile, filters, search) {
	const { stored } = profile;
	const threadsOf = remembering((/** @type {string} */ awake) =>
		profile.samples.filter(({ labels }) => !awake || !labels.isParked));
	const chosenOf = remembering((/** @type {string[]} */ ...values) =>
		filters.map((key, at) => [key, values[at]]).filter(([, value]) => value));
	const samplesOf = remembering(filterSamples);
	const stacksOf = remembering(sumStacks);
	const zoomedOf = remembering(zoomIn);
	const rootOf = remembering(plantAs);
	const scaleOf = remembering(scaleFor);
	const shownOf = remembering(sitesIn);
	const marksOf = remembering(weighMarks);
	const sitesOf = remembering((/** @type {import("./profile.js").Func} */ func) =>
		new Uint8Array(profile.sites.map(site => Number(site.func === func))));

	/**
	 * @param {Stack[]} stacks
	 * @param {number} type
	 * @param {string} compare
	 */
	function scaleFor(stacks, type, compare) {
		return new Scale(stored.types[type], sumWeights(stacks), compare);
	}

	/**
	 * @param {Stack[]} stacks
	 * @param {Scale} scale
	 * @param {string} widths
	 * @param {string} inverted
	 * @param {string} lines
	 */
	function plantAs(stacks, scale, widths, inverted, lines) {
		/** @param {import("./amounts.js").Weight} weight */
		function breadth(weight) {
			const { now, base } = scale.sides(weight);
			return Math.max((widths === "base" ? 0 : now) + (widths === "now" ? 0 : base), 0);
		}
		return plant(stacks, { isInverted: Boolean(inverted), byLine: Boolean(lines), breadth });
	}

	/**
	 * @param {import("./tree.js").Box} root
	 * @param {string} zoom
	 */
	function zoomIn(root, zoom) {
		return root.follow(profile, zoom ? zoom.split(".") : []);
	}

	return (/** @type {State} */ state) => {
		const type = typeKeys(stored).indexOf(state.show);
		const unfiltered = threadsOf(state.awake);
		const chosen = chosenOf(...filters.map(key => state[`where.${key}`]));
		const samples = samplesOf(unfiltered, chosen);
		const stacks = stacksOf(samples, type, state.frames);
		const scale = scaleOf(stacks, type, state.compare);
		const root = rootOf(stacks, scale, state.widths, state.inverted, state.lines);
		const zoomed = zoomedOf(root, state[zoomField(state)]);
		const selected = functionByKey(profile, state.selected);
		const item = profile.byKey.get(state.selected);
		const selectedLine = item && "func" in item && item.line ? item : null;
		// A zoom selects its function too, which then needs no marking.
		const picked = zoomed.site && zoomed.site.func === selected ? null : selected;
		const found = search.find(state.search);
		const marked = found.sites || (picked && !state.search.trim() ? sitesOf(picked) : null);
		const shown = shownOf(stacks, profile.sites);
		const marks = marked && marksOf(stacks, shown, marked);
		return {
			state, type, unfiltered, chosen, samples, stacks, shown, scale, zoomed, selected,
			selectedLine, picked, found, marks,
		};
	};
}
