// The header, the menus and the other controls. None of them keeps a value of its own.

import { Scale, spellAmount, spellShare, titleOf } from "./amounts.js";
import { remembering } from "./caches.js";
import { byId, element, inputById } from "./elements.js";
import { KINDS, managedView } from "./profile.js";
import { FIRST_FILTERS, typeKeys } from "./state.js";
import { filterSamples, hasWeight, sumStacks, weighLabel } from "./sums.js";
import { RANGE_STEP, stepsTo } from "./tree.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./profile.js").Sample} Sample */
/** @typedef {import("./view.js").View} View */

const MOST_OPTIONS = 1000;

/**
 * @param {Profile} profile
 * @param {Sample[]} samples
 * @param {Scale} scale
 */
function showHeader({ stored, isComparison }, samples, { type, total }) {
	const amounts = new Scale(type, total, "time");
	const counter = stored.types.findIndex(({ name }) => name === "samples");
	const facts = [];
	if (isComparison) {
		facts.push("from the base to the new profile");
	} else {
		if (stored.duration > 0)
			facts.push(`in ${spellAmount(stored.duration, "nanoseconds")}`);
		if (counter >= 0 && stored.types[counter] !== type) {
			const count = samples.reduce((sum, { values }) => sum + values[counter], 0);
			facts.push(`${count} sample${count === 1 ? "" : "s"}`);
		}
		if (stored.start > 0)
			facts.push(new Date(stored.start / 1e6).toLocaleString());
	}
	const amount = isComparison ? amounts.spell(total) : amounts.spellSide(total, "now");
	byId("title").textContent = `${titleOf(type)}: ${amount}`;
	byId("summary").textContent = facts.join(" · ");
	byId("comments").textContent = stored.comments.join("\n");
	document.title = `${byId("title").textContent} – stacktap`;
}

/**
 * @param {Profile} profile
 * @param {import("./profile.js").Site[]} shown
 */
function showLegend({ isComparison }, shown) {
	const entries = isComparison
		? [["more", "more than before"], ["same", "unchanged"], ["less", "less than before"]]
		: KINDS.filter(kind => shown.some(({ func }) => func.kind === kind))
			.map(kind => [kind, kind]);
	byId("legend").replaceChildren(...entries.map(([look, text]) =>
		element("li", `swatch ${look}`, text)));
	if (shown.some(({ func }) => func.isOwn))
		byId("legend").append(element("li", "", element("b", "", "own code")));
}

/** @param {View} view */
function spellMatches({ state, scale, found, marks, samples }) {
	const { sites, problem, isPending } = found;
	if (problem || isPending)
		return problem || "Searching…";
	if (marks && hasWeight(marks.weight))
		return `Matched ${scale.spell(marks.weight)}`;
	if (!sites)
		return "";
	const isHidden = state.frames !== "all" &&
		samples.some(({ frames }) => frames.all.some(({ id }) => sites[id]));
	return isHidden ? "No match here, but there is one in All frames" : "No match";
}

/**
 * @param {HTMLSelectElement} menu
 * @param {string[][]} options each a value and its text
 */
function setOptions(menu, options) {
	menu.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
}

export class Controls {
	/**
	 * @param {import("./store.js").Store} store
	 * @param {Profile} profile
	 * @param {string[]} filters
	 * @param {View} view
	 */
	constructor(store, profile, filters, view) {
		this.store = store;
		this.profile = profile;
		this.filters = filters;
		this.view = view;
		/** @type {Map<string, HTMLSelectElement>} by field */
		this.menus = new Map();
		this.frameButtons = new Map([["own", byId("frames-own")],
			[managedView(profile.stored), byId("frames-managed")], ["all", byId("frames-all")]]);
		this.redrawHeader = remembering(showHeader);
		this.redrawLegend = remembering(showLegend);
		this.redrawFilters = remembering(this.showFilters.bind(this));
		this.addMenus();

		byId("frames").hidden = !profile.hasViews;
		byId("awake-choice").hidden = !profile.stored.parked.length;
		byId("frames-managed").textContent = profile.stored.languages;
		for (const [frames, button] of this.frameButtons)
			button.addEventListener("click", () => this.showFrames(frames));
		for (const field of ["inverted", "lines", "awake"])
			byId(field).addEventListener("change", () => this.toggle(field));
		byId("search").addEventListener("input", () =>
			store.change({ search: inputById("search").value, "rows.functions": "" }, "typing"));
		byId("reset").addEventListener("click", () => {
			this.resetZoom();
			byId("graph").focus({ preventScroll: true });
		});
	}

	/**
	 * @param {string} title
	 * @param {string} field
	 * @param {string[][]} options
	 */
	addMenu(title, field, options) {
		const menu = element("select", "");
		menu.name = title;
		// A browser would bring back the choice that it remembers, without telling the page.
		menu.autocomplete = "off";
		setOptions(menu, options);
		menu.addEventListener("change", () => this.store.change({ [field]: menu.value }));
		byId("choices").append(element("label", "", title, menu));
		this.menus.set(field, menu);
	}

	addMenus() {
		const { stored, isComparison } = this.profile;
		if (stored.types.length > 1) {
			this.addMenu("Show", "show",
				typeKeys(stored).map((key, at) => [key, titleOf(stored.types[at])]));
		}
		if (isComparison) {
			this.addMenu("Compare", "compare",
				[["time", "amount"], ["share", "share of the total"]]);
			this.addMenu("Widths", "widths",
				[["both", "both profiles"], ["now", "the new one"], ["base", "the base"]]);
		}
		for (const key of this.filters) {
			const title = FIRST_FILTERS.includes(key) ? key[0].toUpperCase() + key.slice(1) : key;
			this.addMenu(title, `where.${key}`, []);
		}
	}

	/**
	 * Each menu offers what the other filters leave.
	 * @param {Sample[]} samples
	 * @param {string[][]} chosen
	 * @param {number} type
	 */
	showFilters(samples, chosen, type) {
		for (const key of this.filters) {
			const others = chosen.filter(([other]) => other !== key);
			const weights = weighLabel(filterSamples(samples, others), key, type);
			const total = weights.reduce((sum, [, weight]) => sum + weight, 0);
			const own = this.store.state[`where.${key}`];
			if (!weights.some(([value]) => value === own))
				weights.push([own, 0]);
			const options = weights
				.filter(([value], rank) => value && (rank < MOST_OPTIONS || value === own))
				.map(([value, weight]) => [value,
					this.profile.isComparison ? value : `${value}: ${spellShare(weight, total)}`]);
			setOptions(/** @type {HTMLSelectElement} */ (this.menus.get(`where.${key}`)),
				[["", "all"], ...options]);
		}
	}

	/** @param {string} field */
	toggle(field) {
		const { state } = this.store;
		/** @type {Record<string, string>} */
		const changes = { [field]: state[field] ? "" : "1" };
		// A range of lines is no range of functions.
		for (const zoom of field === "lines" ? ["zoom", "invertedZoom"] : [])
			changes[zoom] = state[zoom].split(".").filter(step => !RANGE_STEP.test(step)).join(".");
		this.store.change(changes);
	}

	resetZoom() {
		const { state, picked } = this.view;
		this.store.select(picked ? state.selected : "", { zoom: "", invertedZoom: "" });
	}

	/**
	 * The zoom goes along to its function, or else to the nearest caller that the new frames have.
	 * @param {string} frames
	 */
	showFrames(frames) {
		const { state, samples, type, zoomed } = this.view;
		if (frames === state.frames)
			return;
		const inside = new Set(zoomed.stacks.map(({ sites }) => sites));
		const stacks = sumStacks(samples.filter(sample => inside.has(sample.frames[state.frames])),
			type, frames);
		const present = new Set(stacks.flatMap(({ sites }) => sites.map(({ func }) => func)));
		const kept = zoomed.path().filter(({ site }) => site && present.has(site.func)).pop();
		const steps = kept && kept.site ? stepsTo(stacks, zoomed.shape, kept.site.func) : [];
		this.store.change({ frames, [state.inverted ? "invertedZoom" : "zoom"]: steps.join(".") });
	}

	/** @param {View} view */
	show(view) {
		const { state } = this.view = view;
		this.redrawHeader(this.profile, view.samples, view.scale);
		this.redrawLegend(this.profile, view.shown);
		this.redrawFilters(view.unfiltered, view.chosen, view.type);
		this.menus.forEach((menu, field) => { menu.value = state[field]; });
		for (const [frames, button] of this.frameButtons)
			button.setAttribute("aria-pressed", String(frames === state.frames));
		for (const field of ["inverted", "lines", "awake"])
			inputById(field).checked = Boolean(state[field]);
		// Setting it anew would end the composing of a character.
		if (inputById("search").value !== state.search)
			inputById("search").value = state.search;
		inputById("reset").disabled = !view.zoomed.parent;
		byId("matched").textContent = spellMatches(view);
		byId("matched").classList.toggle("problem", Boolean(view.found.problem));
		byId("matched").setAttribute("aria-busy", String(view.found.isPending));
	}
}
