import { addWeight, spellShare } from "./amounts.js";
import { button, byId, element } from "./elements.js";
import { ensure, spellPlace } from "./profile.js";

/** @typedef {import("./profile.js").Func} Func */
/** @typedef {import("./amounts.js").Weight} Weight */
/** @typedef {import("./amounts.js").Scale} Scale */
/** @typedef {{func: Func, self: Weight, total: Weight, lastCounted: object | null}} Row */
/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} look its classes
 * @property {(row: Row) => number | string} key
 * @property {(row: Row) => string} text
 * @property {(row: Row) => string} [accent] more classes for a cell
 */

const ROWS_AT_A_TIME = 100;

/**
 * A stack counts once in a function's total, however often the function is in it.
 * @param {import("./profile.js").Stack[]} stacks
 */
export function sumFunctions(stacks) {
	/** @type {Map<Func, Row>} */
	const rows = new Map();
	/** @param {Func} func */
	const rowOf = func => ensure(rows, func, () =>
		({ func, self: { now: 0, base: 0 }, total: { now: 0, base: 0 }, lastCounted: null }));
	for (const stack of stacks) {
		for (const { func } of stack.sites) {
			const row = rows.get(func) || rowOf(func);
			if (row.lastCounted !== stack)
				addWeight(row.total, stack);
			row.lastCounted = stack;
		}
		addWeight(rowOf(stack.sites[stack.sites.length - 1].func).self, stack);
	}
	return [...rows.values()];
}

/**
 * @param {Scale} scale
 * @param {string} title
 * @param {"self" | "total"} part
 * @returns {Column[]}
 */
function weightColumns(scale, title, part) {
	/**
	 * @param {string} heading
	 * @param {"now" | "base"} side
	 * @returns {Column}
	 */
	const amount = (heading, side) => ({
		title: heading,
		look: "number wide",
		key: row => row[part][side],
		text: row => scale.spellSide(row[part], side),
	});
	if (!scale.comparison) {
		const { name, unit } = scale.type;
		return [{
			title,
			look: "number",
			key: row => row[part].now,
			text: row => spellShare(row[part].now, scale.total.now),
		}, amount(`${title} ${unit === "nanoseconds" ? "time" : name}`, "now")];
	}
	/** @type {Column} */
	const change = {
		title: `Δ ${title}`,
		look: "number change",
		key: row => scale.change(row[part]),
		text: row => scale.spellChange(row[part]),
		accent: row => ["less", "", "more"][Math.sign(scale.change(row[part])) + 1],
	};
	return part === "self" ? [change]
		: [change, amount("Total before", "base"), amount("Total now", "now")];
}

/**
 * @param {Scale} scale
 * @returns {Column[]}
 */
function columnsFor(scale) {
	/** @type {(title: string, look: string, text: (row: Row) => string) => Column} */
	const words = (title, look, text) => ({ title, look, text, key: text });
	return [
		...weightColumns(scale, "Self", "self"),
		...weightColumns(scale, "Total", "total"),
		{
			...words("Kind", "kind optional", row => row.func.kind),
			accent: row => `swatch ${row.func.kind}`,
		},
		words("Function", "name", row => row.func.name),
		words("Where", "place optional", row => spellPlace(row.func)),
	];
}

export class FunctionTable {
	/** @param {(func: Func | null) => void} onChoose */
	constructor(onChoose) {
		this.onChoose = onChoose;
		/** @type {Row[]} */
		this.rows = [];
		/** @type {Column[]} */
		this.columns = [];
		this.sortedBy = 0;
		this.isDescending = true;
		byId("more").addEventListener("click", () => this.addRows());
	}

	/**
	 * @param {Row[]} rows
	 * @param {Scale} scale
	 */
	show(rows, scale) {
		this.rows = rows.slice().sort((left, right) => right.total.now - left.total.now);
		this.columns = columnsFor(scale);
		byId("columns").replaceChildren(...this.columns.map(({ title, look }, position) =>
			element("th", look, button(title, () => this.sortBy(position)))));
		this.sort();
	}

	/** @param {number} position */
	sortBy(position) {
		this.isDescending = position === this.sortedBy ? !this.isDescending
			: this.columns[position].look.includes("number");
		this.sortedBy = position;
		this.sort();
	}

	sort() {
		const { key } = this.columns[this.sortedBy];
		const sign = this.isDescending ? -1 : 1;
		this.rows.sort((left, right) =>
			key(left) < key(right) ? -sign : key(left) > key(right) ? sign : 0);
		[...byId("columns").children].forEach((heading, position) => {
			const order = this.isDescending ? "descending" : "ascending";
			heading.setAttribute("aria-sort", position === this.sortedBy ? order : "none");
		});
		byId("rows").replaceChildren();
		this.addRows();
	}

	addRows() {
		const body = byId("rows");
		const shown = body.childElementCount;
		body.append(...this.rows.slice(shown, shown + ROWS_AT_A_TIME).map(row => this.line(row)));
		const left = this.rows.length - body.childElementCount;
		byId("more").hidden = !left;
		byId("more").textContent = `Show more (${left} left)`;
	}

	/** @param {Row} row */
	line(row) {
		const line = element("tr", "");
		const choose = () => {
			const wasChosen = line.classList.contains("chosen");
			for (const other of byId("rows").children)
				other.classList.toggle("chosen", other === line && !wasChosen);
			this.onChoose(wasChosen ? null : row.func);
		};
		for (const { look, text, accent } of this.columns) {
			const content = look === "name" ? button(text(row), choose) : text(row);
			const cell = element("td", `${look} ${accent ? accent(row) : ""}`, content);
			cell.title = text(row);
			line.append(cell);
		}
		return line;
	}
}
