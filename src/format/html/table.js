// The one way in which the page draws a table.

import { spellShare } from "./amounts.js";
import { remembering } from "./caches.js";
import { button, byId, element, ending, keepingFocus } from "./elements.js";
import { sumWeights } from "./sums.js";

/** @typedef {import("./amounts.js").Scale} Scale */
/** @typedef {import("./amounts.js").Weight} Weight */
/** @typedef {import("./sums.js").Row<any>} AnyRow */
/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {string} look its classes
 * @property {(row: AnyRow) => string} text
 * @property {(row: AnyRow) => number} [size] only for numbers
 * @property {(row: AnyRow) => string} [accent] more classes for a cell
 * @property {(row: AnyRow) => string} [hint] what pointing at a cell shows, if not its text
 * @property {"function" | "line"} [selects] which of its row's a cell is the button of
 */
/**
 * @typedef {object} Content
 * @property {Column[]} columns numbers come first
 * @property {AnyRow[]} rows
 * @property {boolean} [addsUp] so that the rows which are not shown have a sum
 * @property {{text: string, total: Weight, isApart?: boolean}[]} [rests] what has no row; if it is
 * apart, it is no share of the whole
 * @property {{by: Column, isDescending: boolean, onSort: (column: Column) => void}} [order]
 */

// The browser lays out only those bodies of a long table that are near the window.
const ROWS_IN_A_BODY = 20;

/**
 * A share and its amount, or in a comparison the change and for a total its two sides.
 * @param {Scale} scale
 * @param {string} title
 * @param {"self" | "total"} part
 * @returns {Column[]}
 */
export function weightColumns(scale, title, part) {
	const { name, unit } = scale.type;
	const isOnly = title === "Share";
	/** @type {(heading: string, side: "now" | "base") => Column} */
	const amount = (heading, side) => ({
		id: `${part}_${side}`,
		title: isOnly ? heading[0].toUpperCase() + heading.slice(1) : `${title} ${heading}`,
		look: isOnly ? "number amount" : "number amount wide",
		size: row => row[part][side],
		text: row => scale.spellSide(row[part], side),
	});
	if (!scale.comparison) {
		return [{
			id: part,
			title,
			look: "number",
			size: row => row[part].now,
			text: row => spellShare(row[part].now, scale.total.now),
		}, amount(unit === "nanoseconds" ? "time" : name || "count", "now")];
	}
	/** @type {Column} */
	const change = {
		id: part,
		title: isOnly ? "Change" : `Δ ${title}`,
		look: "number change",
		size: row => scale.change(row[part]),
		text: row => scale.spellChange(row[part]),
		accent: row => ["less", "", "more"][Math.sign(scale.change(row[part])) + 1],
	};
	return part === "self" ? [change] : [change, amount("before", "base"), amount("now", "now")];
}

/**
 * @param {string} id also its class
 * @param {string} title
 * @param {Column["text"]} text
 * @param {Partial<Column>} more
 * @returns {Column}
 */
export function textColumn(id, title, text, more = {}) {
	return { id, title, look: id, text, ...more };
}

/** Shows the first rows, and twice as many at each request. */
export class Listing {
	/**
	 * @param {import("./store.js").Store} store
	 * @param {string} id its table's
	 * @param {number} firstCount
	 */
	constructor(store, id, firstCount) {
		this.store = store;
		this.field = `rows.${id}`;
		this.firstCount = firstCount;
		this.table = /** @type {HTMLTableElement} */ (byId(id));
		this.head = this.table.createTHead();
		this.foot = this.table.createTFoot();
		this.table.tabIndex = -1;
		this.table.addEventListener("keydown", event => this.onKey(event));
		this.redraw = remembering((/** @type {Content} */ content, /** @type {number} */ count) =>
			keepingFocus(this.table, () => this.draw(content, count)));
	}

	/**
	 * @param {Content} content
	 * @param {import("./view.js").View} view
	 */
	show(content, { state, selected }) {
		const keys = selected ? [state.selected, selected.key] : [];
		this.redraw(content, Number(state[this.field]) || this.firstCount);
		for (const choice of this.choices()) {
			const pressed = String(keys.includes(choice.name));
			if (choice.getAttribute("aria-pressed") !== pressed)
				choice.setAttribute("aria-pressed", pressed);
		}
	}

	choices() {
		return [...this.table.tBodies].flatMap(body => [...body.querySelectorAll("button")]);
	}

	/**
	 * @param {Content} content
	 * @param {number} count
	 */
	draw({ columns, rows, addsUp, rests, order }, count) {
		this.head.replaceChildren(element("tr", "", ...columns.map(column => {
			const heading = element("th", column.look,
				order ? button(column.title, () => order.onSort(column), column.id)
					: column.title);
			if (order && order.by.id === column.id)
				heading.setAttribute("aria-sort", order.isDescending ? "descending" : "ascending");
			return heading;
		})));
		[...this.table.tBodies].forEach(body => body.remove());
		for (let start = 0; start < Math.min(count, rows.length); start += ROWS_IN_A_BODY) {
			const body = element("tbody", "", ...rows
				.slice(start, Math.min(start + ROWS_IN_A_BODY, count))
				.map(row => element("tr", "", ...columns.map(column => this.cell(column, row)))));
			body.style.setProperty("--rows", String(body.rows.length));
			this.foot.before(body);
		}

		this.foot.replaceChildren(...(rests || []).map(({ text, total, isApart }) =>
			this.restLine(columns, text, total, isApart)));
		if (rows.length > count) {
			const more = button(`Show more (${rows.length - count} left)`,
				() => this.showMore(count), "more");
			const total = addsUp ? sumWeights(rows.slice(count).map(row => row.total)) : null;
			more.id = this.table.id === "functions" ? "more" : `more-${this.table.id}`;
			this.foot.prepend(this.restLine(columns, more, total));
		}
	}

	/**
	 * @param {Column} column
	 * @param {AnyRow} row
	 */
	cell({ id, look, text, accent, hint, selects }, row) {
		const { item } = row;
		const words = text(row);
		const cell = element("td", `${look} ${accent ? accent(row) : ""}`);
		const content = id === "place" ? ending(words) : words;
		if (selects && item) {
			const { key } = selects === "line" ? item : item.func;
			cell.append(button(content, () => this.choose(key), key));
		} else {
			cell.append(content);
		}
		cell.title = hint ? hint(row) : words;
		return cell;
	}

	/**
	 * A second click drops the selection, except in the panel, which that would close.
	 * @param {string} key
	 */
	choose(key) {
		const drops = key === this.store.state.selected && !this.table.closest("#selected");
		this.store.select(drops ? "" : key);
	}

	/**
	 * @param {Column[]} columns
	 * @param {Node | string} content
	 * @param {Weight | null} total
	 * @param {boolean} isApart
	 */
	restLine(columns, content, total, isApart = false) {
		const numbers = columns.filter(column => column.size);
		const words = element("td", "", content);
		words.colSpan = columns.length - numbers.length;
		return element("tr", "", ...numbers.map(column =>
			total && (!isApart || column.look.includes("amount"))
				? this.cell(column, { item: null, self: total, total, lastCounted: null })
				: element("td", column.look)), words);
	}

	/** @param {number} count */
	showMore(count) {
		this.store.change({ [this.field]: String(2 * count) }, this.field);
		const first = this.table.rows[count + 1].querySelector("button");
		if (first)
			first.focus({ preventScroll: true });
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
		if (!step || event.altKey || event.ctrlKey || event.metaKey)
			return;
		const buttons = [...this.choices(), ...this.foot.querySelectorAll("button")];
		const next = buttons[buttons.findIndex(each => each === event.target) + step];
		if (next) {
			next.focus();
			event.preventDefault();
		}
	}
}
