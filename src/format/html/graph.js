// The flame graph.

import { ensure } from "./caches.js";
import { byId, element } from "./elements.js";
import { baseName, spellPlace } from "./profile.js";
import { zoomField } from "./view.js";

/** @typedef {import("./tree.js").Box} Box */
/** @typedef {import("./view.js").View} View */
/** @typedef {{box: Box, above: Placed | null, left: number, width: number}} Placed */

const ROW_HEIGHT = 18;
const NARROWEST_BOX = 1;
// A zoomed box shows its crowd however light, since there is no other way to it.
const NARROWEST_LAST_CROWD = 4;
// Opening a crowd enlarges what is in it at least so many times.
const CROWDS_IN_A_ROW = 8;
const NARROWEST_LABEL = 28;
// These say nothing without their file.
const NAMELESS = ["<module>", "(anonymous)"];
const LONGEST_LABEL = 400;
const ROWS_AROUND_ZOOM = 3;
const PADDING = 4;
const FADED = 0.45;
const TOOLTIP_GAP = 14;

/** Draws only the rows that are scrolled into view, since a stack can be thousands deep. */
export class FlameGraph {
	/**
	 * @param {import("./store.js").Store} store
	 * @param {View} view
	 */
	constructor(store, view) {
		this.store = store;
		this.view = view;
		/** @type {Placed[][]} */
		this.rows = [];
		/** @type {Placed} */
		this.cursor = { box: view.zoomed, above: null, left: 0, width: 0 };
		/** @type {Map<Box, number>} */
		this.markedParts = new Map();
		/** @type {Map<string, number>} how far each zoom was scrolled when it was left */
		this.scrolls = new Map();
		this.place = "";
		this.width = 0;
		this.fontFamily = "";
		this.frame = byId("graph");
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
		this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));

		for (const name of ["scroll", "focus", "blur"])
			this.frame.addEventListener(name, () => this.draw());
		this.frame.addEventListener("keydown", event => this.onKey(event));
		this.canvas.addEventListener("pointermove", event => this.onHover(event));
		this.canvas.addEventListener("pointerleave", () => { byId("tooltip").hidden = true; });
		this.canvas.addEventListener("click", event => {
			const placed = this.placedAt(event);
			if (placed)
				this.zoom(placed.box);
		});
		matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
		new ResizeObserver(() => requestAnimationFrame(() => {
			this.show(this.view);
			this.draw();
		})).observe(this.frame);
	}

	/** @param {Box} box */
	zoom(box) {
		const steps = box.steps();
		this.store.select(box.site ? steps[steps.length - 1] : "",
			{ [zoomField(this.view.state)]: steps.join(".") });
	}

	/** @param {View} view */
	show(view) {
		const { frame, view: last } = this;
		const { state, zoomed } = view;
		const isRearranged = zoomed !== last.zoomed || frame.clientWidth !== this.width;
		const place = [state.frames, state.inverted, state[zoomField(state)]].join();
		this.scrolls.set(this.place, frame.scrollTop);
		this.view = view;
		if (zoomed !== last.zoomed || view.marks !== last.marks)
			this.markedParts.clear();
		if (isRearranged)
			this.arrange();
		if (place !== this.place)
			frame.scrollTop = ensure(this.scrolls, place, () => this.scrollThatShows(zoomed));
		this.place = place;
		if (isRearranged || view.marks !== last.marks || view.picked !== last.picked)
			this.draw();
	}

	/**
	 * The present one, if the box and a few rows below it are in sight.
	 * @param {Box} box
	 */
	scrollThatShows(box) {
		const { scrollTop, clientHeight } = this.frame;
		const top = box.depth * ROW_HEIGHT;
		const margin = ROWS_AROUND_ZOOM * ROW_HEIGHT;
		const isInSight = top + ROW_HEIGHT > scrollTop && top + margin < scrollTop + clientHeight;
		return isInSight ? scrollTop : top - margin;
	}

	/**
	 * @param {Box} parent
	 * @param {Placed} above
	 * @param {number} pixels for each unit of breadth
	 */
	placeChildren(parent, above, pixels) {
		/** @param {Box} box */
		const widthOf = box => box.shape.breadth(box.total) * pixels;
		const children = parent.children();
		// Whoever opens a crowd wants to read names.
		const narrowest = parent.range ? NARROWEST_LABEL : NARROWEST_BOX;
		/** @type {Placed[]} */
		const row = [];
		for (let start = 0, end = 0, left = above.left; start < children.length; start = end) {
			let width = widthOf(children[end++]);
			const isCrowd = width < narrowest;
			while (isCrowd && end < children.length && width < this.width / CROWDS_IN_A_ROW)
				width += widthOf(children[end++]);
			if (isCrowd && parent === this.view.zoomed && width < NARROWEST_LAST_CROWD) {
				width = NARROWEST_LAST_CROWD;
				left = Math.min(left, this.width - width);
			}
			if (width >= NARROWEST_BOX) {
				const box = isCrowd ? parent.crowd(start, end) : children[start];
				row.push({ box, above, left, width });
			}
			left += width;
		}
		return row;
	}

	/** An opened crowd, and a function that is split into lines, give their row to their parts. */
	arrange() {
		const { zoomed } = this.view;
		this.width = this.frame.clientWidth;
		const pixels = this.width / (zoomed.shape.breadth(zoomed.total) || Infinity);
		this.rows = [];
		for (const box of zoomed.path().filter(each => !each.range)) {
			const above = this.firstIn(box.depth - 1);
			this.rows.push([{ box, above, left: 0, width: this.width }]);
		}
		if (zoomed.range || zoomed.isSplit())
			this.rows.length = zoomed.depth;

		let row = this.placeChildren(zoomed, this.rows[this.rows.length - 1][0], pixels);
		while (row.length) {
			this.rows.push(row);
			row = row.flatMap(above =>
				above.box.range ? [] : this.placeChildren(above.box, above, pixels));
		}
		const { box } = this.cursor;
		this.setCursor((this.rows[box.depth] || []).find(placed => placed.box === box &&
			box.depth >= zoomed.depth) || this.firstIn(zoomed.depth) || this.rows[0][0]);
		byId("extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
		byId("tooltip").hidden = true;
	}

	/**
	 * @param {number} depth
	 * @returns {Placed | null}
	 */
	firstIn(depth) {
		return this.rows[depth] ? this.rows[depth][0] : null;
	}

	draw() {
		const { canvas, pen, frame } = this;
		const height = Math.min(frame.clientHeight, this.rows.length * ROW_HEIGHT);
		const style = getComputedStyle(canvas);
		/** @type {Map<string, string>} */
		const colors = new Map();
		/** @param {string} name */
		const color = name => ensure(colors, name, () => style.getPropertyValue(`--${name}`));

		canvas.style.height = `${height}px`;
		canvas.width = Math.round(frame.clientWidth * devicePixelRatio);
		canvas.height = Math.round(height * devicePixelRatio);
		pen.scale(devicePixelRatio, devicePixelRatio);
		this.fontFamily = style.fontFamily;
		pen.textBaseline = "middle";
		const scrolled = Math.round(frame.scrollTop);
		const first = Math.max(Math.floor(scrolled / ROW_HEIGHT), 0);
		for (const row of this.rows.slice(first, Math.ceil((scrolled + height) / ROW_HEIGHT))) {
			for (const placed of row)
				this.drawBox(placed, placed.box.depth * ROW_HEIGHT - scrolled, color);
		}
	}

	/**
	 * How much of a box is marked: all of a function that is, or the part of it that is one line.
	 * @param {Box} box
	 */
	markedPart(box) {
		const { marks } = this.view;
		const { breadth } = box.shape;
		if (!marks || !(box.range || box.site && marks.functions[box.site.func.id]))
			return 0;
		return ensure(this.markedParts, box,
			() => breadth(box.weighMarked(marks.sites)) / breadth(box.total));
	}

	/**
	 * The colours of a box, each painted over the last, with their opacities.
	 * @param {Box} box
	 * @returns {[string, number][]}
	 */
	coats(box) {
		const { scale, marks, zoomed } = this.view;
		const opacity = marks || box.depth < zoomed.depth ? FADED : 1;
		if (!scale.comparison)
			return [[box.site ? box.site.func.kind : "same", opacity]];
		const { now, base } = scale.sides(box.total);
		const strength = Math.min(Math.abs(now - base) / Math.max(now, base), 1) || 0;
		return [["same", opacity], [now > base ? "more" : "less", opacity * strength]];
	}

	/**
	 * @param {Placed} placed
	 * @param {number} top
	 * @param {(name: string) => string} color
	 */
	drawBox(placed, top, color) {
		const { pen } = this;
		const { box, left, width } = placed;
		const filled = width > 3 ? width - 1 : width;
		const marked = this.markedPart(box);
		for (const [name, opacity] of marked < 1 ? this.coats(box) : []) {
			pen.globalAlpha = opacity;
			pen.fillStyle = color(name);
			pen.fillRect(left, top, filled, ROW_HEIGHT - 1);
		}
		pen.globalAlpha = 1;
		if (marked) {
			pen.fillStyle = color("match");
			pen.fillRect(left, top, Math.max(filled * marked, NARROWEST_BOX), ROW_HEIGHT - 1);
		}
		if (width >= NARROWEST_LABEL) {
			pen.fillStyle = color("text");
			pen.font = `${box.site && box.site.func.isOwn ? "bold " : ""}12px ${this.fontFamily}`;
			const label = this.fit(this.label(box), width - 2 * PADDING);
			pen.fillText(label, left + PADDING, top + ROW_HEIGHT / 2);
		}
		const hasCursor = placed === this.cursor && document.activeElement === this.frame;
		if (hasCursor || box.site && box.site.func === this.view.picked) {
			pen.strokeStyle = color(hasCursor ? "text" : "focus");
			pen.strokeRect(left + 0.5, top + 0.5, Math.max(width - 2, 1), ROW_HEIGHT - 2);
		}
	}

	/** @param {Box} box */
	label({ site, isLine, stacks, range }) {
		if (range) {
			const count = range[1] - range[0];
			return `Open ${count} frame${count === 1 ? "" : "s"} too narrow to draw`;
		}
		if (!site)
			return stacks.length ? "all" : "no samples";
		// A Go function's name starts with the whole path of its package.
		let name = site.func.name.replace(/^[\w.-]+(\/[\w.-]+)*\/(?=[\w-]+\.)/, "");
		// So does a Java method's, whose class says more in a narrow box.
		if (site.func.kind === "java")
			name = name.split(".").slice(-2).join(".");
		if (isLine && site.line)
			return `${name} (${baseName(spellPlace(site))})`;
		return NAMELESS.includes(name) && site.path ? `${name} (${baseName(site.path)})` : name;
	}

	/**
	 * @param {string} label
	 * @param {number} room
	 */
	fit(label, room) {
		let characters = [...label.slice(0, LONGEST_LABEL)];
		let text = characters.join("");
		for (let width; characters.length && (width = this.pen.measureText(text).width) > room;) {
			characters = characters.slice(0, Math.floor(characters.length * room / width));
			text = `${characters.join("")}…`;
		}
		return text;
	}

	/** @param {Box} box */
	describe(box) {
		const { scale } = this.view;
		const total = scale.spell(box.total);
		if (!box.site) {
			const title = element("b", "", this.label(box));
			return [element("span", "", title), element("span", "", total)];
		}
		const { func, line, source } = box.site;
		const place = element("span", "place", spellPlace(box.isLine && line ? box.site : func));
		const text = box.isLine && source ? [" ", element("code", "", source)] : [];
		return [
			element("span", "", element("b", "", func.name), " ", place, ...text),
			element("span", `swatch ${func.kind}`,
				`${func.kind}, total ${total}, self ${scale.spell(box.self())}`),
		];
	}

	/** @param {MouseEvent} event */
	placedAt({ clientX, clientY }) {
		const bounds = this.canvas.getBoundingClientRect();
		const x = clientX - bounds.left;
		const depth = Math.floor((clientY - bounds.top + this.frame.scrollTop) / ROW_HEIGHT);
		// A crowd that was widened lies over its neighbour.
		return (this.rows[depth] || []).filter(({ left, width }) =>
			x >= left && x < left + width).pop();
	}

	/** @param {MouseEvent} event */
	onHover(event) {
		const tooltip = byId("tooltip");
		const placed = this.placedAt(event);
		tooltip.hidden = !placed;
		if (!placed)
			return;
		tooltip.replaceChildren(...this.describe(placed.box));
		// Near the right edge it would be measured as narrower than it is.
		tooltip.style.left = "0";
		const { clientWidth, clientHeight } = document.documentElement;
		const { offsetWidth, offsetHeight } = tooltip;
		const below = event.clientY + TOOLTIP_GAP;
		const above = event.clientY - TOOLTIP_GAP - offsetHeight;
		const left = Math.min(event.clientX + TOOLTIP_GAP, clientWidth - offsetWidth - PADDING);
		tooltip.style.left = `${Math.max(left, 0)}px`;
		tooltip.style.top = `${below + offsetHeight > clientHeight ? above : below}px`;
	}

	/** @param {Placed} placed */
	setCursor(placed) {
		this.cursor = placed;
		byId("details").replaceChildren(...this.describe(placed.box));
	}

	/** @param {Placed} placed */
	moveCursor(placed) {
		const { frame } = this;
		const top = placed.box.depth * ROW_HEIGHT;
		this.setCursor(placed);
		frame.scrollTop = Math.min(top,
			Math.max(frame.scrollTop, top + 2 * ROW_HEIGHT - frame.clientHeight));
		this.draw();
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const { cursor } = this;
		const row = this.rows[cursor.box.depth];
		const below = this.rows[cursor.box.depth + 1] || [];
		const moves = new Map([
			["ArrowUp", cursor.above],
			["ArrowDown", below.find(placed => placed.above === cursor)],
			["ArrowLeft", row[row.indexOf(cursor) - 1]],
			["ArrowRight", row[row.indexOf(cursor) + 1]],
			["Home", row[0]],
			["End", row[row.length - 1]],
		]);
		if (event.altKey || event.ctrlKey || event.metaKey)
			return;
		if (event.key === "Enter" || event.key === " ")
			this.zoom(cursor.box);
		else if (moves.has(event.key))
			this.moveCursor(moves.get(event.key) || cursor);
		else
			return;
		event.preventDefault();
	}
}
