// The table of all the functions in the graph, or of all their lines.

import { remembering } from "./caches.js";
import { spellPlace } from "./profile.js";
import { sumFunctions } from "./sums.js";
import { Listing, textColumn, weightColumns } from "./table.js";

/** @typedef {import("./table.js").Column} Column */
/** @typedef {import("./table.js").Content} Content */

const FIRST_ROWS = 100;

/**
 * @param {import("./amounts.js").Scale} scale
 * @param {boolean} byLine
 */
function functionColumns(scale, byLine) {
	return [
		...weightColumns(scale, "Self", "self"),
		...weightColumns(scale, "Total", "total"),
		textColumn("kind", "Kind", ({ item }) => item.func.kind,
			{ accent: ({ item }) => `swatch ${item.func.kind}` }),
		textColumn("name", "Function", ({ item }) => item.func.name,
			{ selects: byLine ? "line" : "function" }),
		textColumn("place", "Where",
			({ item }) => spellPlace(byLine && item.line ? item : item.func)),
	];
}

/**
 * Gives the function that draws the table.
 * @param {import("./store.js").Store} store
 */
export function functionTable(store) {
	const listing = new Listing(store, "functions", FIRST_ROWS);
	const tallyOf = remembering(sumFunctions);
	const sortedOf = remembering(sortRows);
	const narrowedOf = remembering(narrow);

	/**
	 * Numbers fall and words rise, unless that is reversed.
	 * @param {ReturnType<typeof sumFunctions>} tally
	 * @param {import("./amounts.js").Scale} scale
	 * @param {boolean} byLine
	 * @param {string} sort
	 * @param {string} reversed
	 * @returns {Content}
	 */
	function sortRows(tally, scale, byLine, sort, reversed) {
		const columns = functionColumns(scale, byLine);
		const by = columns.find(({ id }) => id === sort) || columns[0];
		const isDescending = Boolean(by.size) !== Boolean(reversed);
		const sign = isDescending ? -1 : 1;
		const keyOf = by.size || by.text;
		const rows = [...tally.byKey.values()].map(row => ({ row, key: keyOf(row) }))
			.sort((left, right) => left.key < right.key ? -sign : left.key > right.key ? sign
				: right.row.total.now - left.row.total.now)
			.map(({ row }) => row);
		/** @param {Column} column */
		const onSort = column =>
			store.change({ sort: column.id, reversed: column === by && !reversed ? "1" : "" });
		return { columns, rows, order: { by, isDescending, onSort } };
	}

	/**
	 * @param {Content} content
	 * @param {import("./search.js").Marks | null} marks
	 * @param {boolean} byLine
	 */
	function narrow(content, marks, byLine) {
		return { ...content, rows: content.rows.filter(({ item }) =>
			!marks || (byLine ? marks.sites[item.id] : marks.functions[item.func.id])) };
	}

	return (/** @type {import("./view.js").View} */ view) => {
		const { state, stacks, scale, found, marks } = view;
		const byLine = Boolean(state.lines);
		const sorted = sortedOf(tallyOf(stacks, byLine), scale, byLine, state.sort, state.reversed);
		listing.show(narrowedOf(sorted, found.sites ? marks : null, byLine), view);
	};
}
