// The selected function: its callers, its callees and its lines.

import { remembering } from "./caches.js";
import { byId, copyText, inputById } from "./elements.js";
import { baseName, spellPlace } from "./profile.js";
import { Tally, hasWeight, sumWeights } from "./sums.js";
import { Listing, textColumn, weightColumns } from "./table.js";
import { stepsTo } from "./tree.js";
import { zoomField } from "./view.js";

/** @typedef {import("./profile.js").Func} Func */
/** @typedef {import("./profile.js").Site} Site */

const FIRST_NEIGHBOURS = 20;

/**
 * A neighbour that is missing, as the caller of an outermost frame is, has the row of undefined.
 * @param {import("./sums.js").Stack[]} all
 * @param {import("./amounts.js").Scale} scale
 * @param {Func} func
 */
function sumNeighbours(all, scale, func) {
	/** @type {Tally<Site | undefined>[]} */
	const [callers, callees, lines] = [new Tally(), new Tally(), new Tally()];
	const stacks = all.filter(({ sites }) => sites.some(site => site.func === func));
	for (const stack of stacks) {
		stack.sites.forEach((site, at) => {
			if (site.func !== func)
				return;
			const [caller, callee] = [stack.sites[at - 1], stack.sites[at + 1]];
			callers.count(caller, stack, false, caller && caller.func);
			callees.count(callee, stack, false, callee && callee.func);
			lines.count(site, stack);
		});
	}
	const share = weightColumns(scale, "Share", "total").slice(0, scale.comparison ? 1 : 2);
	/** @type {(title: string, missing: string) => import("./table.js").Column[]} */
	const neighbours = (title, missing) => [...share,
		textColumn("name", title, ({ item }) => item ? item.func.name : missing, {
			selects: "function",
			hint: ({ item }) => item ? `${item.func.name} ${spellPlace(item.func)}` : "",
		})];
	const lineRows = lines.ranked(scale);
	const lineColumns = [...share, textColumn("place", "Line",
		({ item }) => item.line ? baseName(spellPlace(item)) : "(unknown)",
		{ look: "line", selects: "line", hint: ({ item }) => spellPlace(item) })];
	if (lineRows.some(({ item }) => item && item.source))
		lineColumns.push(textColumn("source", "Source", ({ item }) => item.source));
	// A native function's own place is only its library.
	const heaviest = lineRows.map(({ item }) => item).find(site => site && site.line);
	return {
		place: heaviest && heaviest.file !== func.file ? heaviest : func,
		total: sumWeights(stacks),
		self: sumWeights(stacks.filter(({ sites }) => sites[sites.length - 1].func === func)),
		contents: [
			{ columns: neighbours("Caller", "(none)"), rows: callers.ranked(scale) },
			{ columns: neighbours("Callee", "(self)"), rows: callees.ranked(scale) },
			{ columns: lineColumns, rows: lineRows },
		],
	};
}

/** It lies over the foot of the window, so that opening it moves nothing. */
export class Panel {
	/**
	 * @param {import("./store.js").Store} store
	 * @param {import("./view.js").View} view
	 */
	constructor(store, view) {
		this.view = view;
		this.box = byId("selected");
		/** @type {HTMLElement} where the focus goes back to */
		this.opener = byId("graph");
		this.neighboursOf = remembering(sumNeighbours);
		this.listings = ["callers", "callees", "function-lines"].map(id =>
			new Listing(store, id, FIRST_NEIGHBOURS));

		this.box.addEventListener("focusin", ({ relatedTarget }) => {
			if (relatedTarget instanceof HTMLElement && !this.box.contains(relatedTarget))
				this.opener = relatedTarget;
		});
		for (const what of ["name", "place"]) {
			byId(`copy-${what}`).addEventListener("click", async () => {
				const isCopied = await copyText(byId(`selected-${what}`));
				byId("copied").textContent = isCopied ? `Copied the ${what}` : "Press Ctrl+C";
			});
		}
		byId("close").addEventListener("click", () => store.select(""));
		byId("reveal").addEventListener("click", () => {
			const { state, stacks, zoomed, selected } = this.view;
			const steps = selected ? stepsTo(stacks, zoomed.shape, selected) : [];
			store.change({ [zoomField(state)]: steps.join(".") });
			byId("graph").focus();
		});
	}

	/** @param {import("./view.js").View} view */
	show(view) {
		const { state, stacks, scale, selected, selectedLine } = view;
		const last = this.view;
		this.view = view;
		if (!selected && this.box.contains(document.activeElement))
			(this.opener.isConnected ? this.opener : byId("graph")).focus({ preventScroll: true });
		this.box.hidden = !selected;
		document.documentElement.classList.toggle("docked", Boolean(selected));
		if (!selected)
			return;

		const { place, total, self, contents } = this.neighboursOf(stacks, scale, selected);
		const whole = scale.comparison ? ""
			: `; shares are of ${scale.spellSide(scale.total, "now")}`;
		const where = spellPlace(selectedLine || place);
		byId("selected-name").textContent = selected.name;
		byId("selected-place").textContent = where;
		byId("selected-figures").textContent = hasWeight(total)
			? `total ${scale.spell(total)}, self ${scale.spell(self)}${whole}`
			: "It is not among these frames and samples.";
		inputById("copy-place").disabled = !where;
		inputById("reveal").disabled = !hasWeight(total);
		this.listings.forEach((listing, at) => listing.show(contents[at], view));
		if (state.selected !== last.state.selected)
			byId("copied").textContent = "";
		if (selected !== last.selected)
			byId("neighbours").scrollTop = 0;
	}
}
