import { byId, element, inputById } from "./elements.js";
import { baseName, ensure, spellPlace } from "./profile.js";

/** @typedef {import("./tree.js").Box} Box */
/** @typedef {{box: Box, left: number, width: number}} Placed */
/**
 * @typedef {object} GraphView
 * @property {Box} root
 * @property {import("./amounts.js").Scale} scale
 * @property {string} widths the side that gives them: "now", "base" or "both"
 * @property {Set<import("./profile.js").Func> | null} matches
 */

const ROW_HEIGHT = 18;
const NARROWEST_BOX = 1;
const NARROWEST_LABEL = 28;
const LONGEST_LABEL = 400;
const PADDING = 4;
const FADED = 0.45;
const TOOLTIP_GAP = 14;

/** Draws only the rows that are scrolled into view, since a stack can be thousands deep. */
export class FlameGraph {
	/** @param {GraphView} view */
	constructor(view) {
		this.view = view;
		this.zoomed = view.root;
		this.cursor = view.root;
		/** @type {Placed[][]} */
		this.rows = [];
		this.frame = byId("graph");
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
		this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));

		for (const name of ["scroll", "focus", "blur"])
			this.frame.addEventListener(name, () => this.draw());
		this.frame.addEventListener("keydown", event => this.onKey(event));
		this.canvas.addEventListener("pointermove", event => this.onHover(event));
		this.canvas.addEventListener("pointerleave", () => { byId("tooltip").hidden = true; });
		this.canvas.addEventListener("click", event => {
			const box = this.boxAt(event);
			if (box)
				this.zoom(box);
		});
		matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
		new ResizeObserver(() => requestAnimationFrame(() => this.arrange())).observe(this.frame);
	}

	/** @param {GraphView} view */
	show(view) {
		this.view = view;
		this.zoom(view.root.counterpart(this.zoomed));
	}

	/** @param {Box} box */
	zoom(box) {
		this.zoomed = box.crowdSize && box.parent || box;
		inputById("reset").disabled = !this.zoomed.parent;
		byId("tooltip").hidden = true;
		this.arrange();
		this.moveCursor(this.zoomed);
	}

	/** @param {import("./amounts.js").Weight} weight */
	breadth(weight) {
		const { scale, widths } = this.view;
		const { now, base } = scale.sides(weight);
		return Math.max((widths === "base" ? 0 : now) + (widths === "now" ? 0 : base), 0);
	}

	/**
	 * @param {Placed} parent
	 * @param {number} pixels for each unit of breadth
	 * @returns {Placed[]}
	 */
	placeChildren(parent, pixels) {
		/** @param {Box} box */
		const isDrawn = box => this.breadth(box.total) * pixels >= NARROWEST_BOX;
		const children = parent.box.children().filter(box => this.breadth(box.total) > 0);
		const crowd = parent.box.crowd(children.filter(box => !isDrawn(box)));
		let right = parent.left;
		return [...children, crowd].filter(isDrawn).map(box => {
			const width = this.breadth(box.total) * pixels;
			right += width;
			return { box, left: right - width, width };
		});
	}

	arrange() {
		const full = this.frame.clientWidth;
		const pixels = full / (this.breadth(this.zoomed.total) || Infinity);
		this.rows = this.zoomed.path().map(box => [{ box, left: 0, width: full }]);
		for (let row = this.rows[this.zoomed.depth]; row.length;) {
			row = row.flatMap(parent => this.placeChildren(parent, pixels));
			if (row.length)
				this.rows.push(row);
		}
		byId("extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
		this.draw();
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
		pen.font = `12px ${style.fontFamily}`;
		pen.textBaseline = "middle";
		const scrolled = Math.round(frame.scrollTop);
		const first = Math.max(Math.floor(scrolled / ROW_HEIGHT), 0);
		for (const row of this.rows.slice(first, Math.ceil((scrolled + height) / ROW_HEIGHT))) {
			for (const placed of row)
				this.drawBox(placed, placed.box.depth * ROW_HEIGHT - scrolled, color);
		}
	}

	/**
	 * The colours of a box, each painted over the last, with their opacities.
	 * @param {Box} box
	 * @returns {[string, number][]}
	 */
	coats(box) {
		const { scale, matches } = this.view;
		if (matches && box.site && matches.has(box.site.func))
			return [["match", 1]];
		const opacity = matches || box.depth < this.zoomed.depth ? FADED : 1;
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
	drawBox({ box, left, width }, top, color) {
		const { pen } = this;
		for (const [name, opacity] of this.coats(box)) {
			pen.globalAlpha = opacity;
			pen.fillStyle = color(name);
			pen.fillRect(left, top, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
		}
		pen.globalAlpha = 1;
		if (box.crowdSize && this.view.matches) {
			const matched = box.weighMatches(this.view.matches);
			const part = this.breadth(matched) / this.breadth(box.total);
			pen.fillStyle = color("match");
			pen.fillRect(left, top, width * part, ROW_HEIGHT - 1);
		}
		pen.fillStyle = pen.strokeStyle = color("text");
		if (width >= NARROWEST_LABEL) {
			const label = this.fit(this.label(box), width - 2 * PADDING);
			pen.fillText(label, left + PADDING, top + ROW_HEIGHT / 2);
		}
		if (box === this.cursor && document.activeElement === this.frame)
			pen.strokeRect(left + 0.5, top + 0.5, Math.max(width - 2, 1), ROW_HEIGHT - 2);
	}

	/** @param {Box} box */
	label({ site, shape, stacks, crowdSize }) {
		if (crowdSize)
			return `${crowdSize} frames too narrow to draw`;
		if (!site)
			return stacks.length ? "all" : "no samples";
		// A Go function's name starts with the whole path of its package.
		const name = site.func.name.replace(/^[\w.-]+(\/[\w.-]+)*\/(?=[\w-]+\.)/, "");
		if (shape.byLine && site.line)
			return `${name} (${baseName(spellPlace(site))})`;
		return name === "<module>" ? `${name} (${baseName(site.path)})` : name;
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
		const { func } = box.site;
		const place = spellPlace(box.shape.byLine && box.site.line ? box.site : func);
		return [
			element("span", "", element("b", "", func.name), " ", element("span", "place", place)),
			element("span", `swatch ${func.kind}`,
				`${func.kind}, total ${total}, self ${scale.spell(box.self())}`),
		];
	}

	/** @param {MouseEvent} event */
	boxAt({ clientX, clientY }) {
		const bounds = this.canvas.getBoundingClientRect();
		const x = clientX - bounds.left;
		const depth = Math.floor((clientY - bounds.top + this.frame.scrollTop) / ROW_HEIGHT);
		const hit = (this.rows[depth] || []).find(({ left, width }) =>
			x >= left && x < left + width);
		return hit && hit.box;
	}

	/** @param {MouseEvent} event */
	onHover(event) {
		const tooltip = byId("tooltip");
		const box = this.boxAt(event);
		tooltip.hidden = !box;
		if (!box)
			return;
		tooltip.replaceChildren(...this.describe(box));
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

	/** @param {Box} box */
	moveCursor(box) {
		const { frame } = this;
		const top = box.depth * ROW_HEIGHT;
		this.cursor = box;
		frame.scrollTop = Math.min(top,
			Math.max(frame.scrollTop, top + 2 * ROW_HEIGHT - frame.clientHeight));
		byId("details").replaceChildren(...this.describe(box));
		this.draw();
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const { cursor } = this;
		/** @param {number} depth */
		const boxesAt = depth => (this.rows[depth] || []).map(placed => placed.box);
		const row = boxesAt(cursor.depth);
		const moves = new Map([
			["ArrowUp", cursor.parent],
			["ArrowDown", boxesAt(cursor.depth + 1).find(box => box.parent === cursor)],
			["ArrowLeft", row[row.indexOf(cursor) - 1]],
			["ArrowRight", row[row.indexOf(cursor) + 1]],
		]);
		if (event.altKey || event.ctrlKey || event.metaKey)
			return;
		if (event.key === "Enter" || event.key === " ")
			this.zoom(cursor);
		else if (moves.has(event.key))
			this.moveCursor(moves.get(event.key) || cursor);
		else
			return;
		event.preventDefault();
	}
}
