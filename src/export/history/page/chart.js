// The chart as a control: the pointer and the keys move a cursor, select and zoom.

import { byId, element } from "../../../format/html/elements.js";
import { serviceRow } from "./legend.js";
import { Plot, WHOLE_COVERAGE } from "./plot.js";
import { spellLevel } from "./series.js";
import { spellLength, spellSpan } from "./times.js";

/** @typedef {import("./times.js").Span} Span */
/** @typedef {import("./question.js").Side} Side */
/**
 * @typedef {object} Shown
 * @property {import("./series.js").Timeline} timeline
 * @property {string} service
 * @property {Span | null} range
 * @property {Span | null} base
 */

const GRIP_PIXELS = 4;
const TOOLTIP_ROWS = 8;
/** @type {Record<string, number>} */
const MOVES = {
	ArrowLeft: -1, ArrowRight: 1, ArrowDown: -10, ArrowUp: 10, PageDown: -60, PageUp: 60,
	Home: -Infinity, End: Infinity,
};

export class Chart {
	/**
	 * @param {(side: Side, span: Span) => void} onSelect
	 * @param {(factor: number, time: number) => void} onZoom
	 */
	constructor(onSelect, onZoom) {
		this.onSelect = onSelect;
		this.onZoom = onZoom;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("plot"));
		/** @type {Shown | null} */
		this.shown = null;
		/** A time, so that it keeps its place when the steps change; 0 for none. */
		this.cursor = 0;
		/** @type {{side: Side, anchor: Span} | null} a selection that is being made */
		this.draft = null;

		const frame = byId("chart");
		this.canvas.addEventListener("pointerdown", event => this.press(event));
		this.canvas.addEventListener("pointermove", event => this.point(event));
		this.canvas.addEventListener("pointerup", () => this.draft && this.commit(this.draft.side));
		this.canvas.addEventListener("pointercancel", () => this.leave());
		this.canvas.addEventListener("pointerleave", () => this.draft || this.leave());
		frame.addEventListener("blur", () => this.leave());
		frame.addEventListener("keydown", event => this.onKey(event));
		new ResizeObserver(() => this.draw()).observe(frame);
		matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
	}

	/** @param {Shown} shown */
	show(shown) {
		this.shown = shown;
		this.draw();
	}

	get plot() {
		return this.shown && new Plot(this.canvas, this.shown.timeline);
	}

	/** The step under the cursor, and all from there to the draft's anchor. */
	get drafted() {
		const timeline = /** @type {Shown} */ (this.shown).timeline;
		const here = timeline.spanOf(timeline.stepAt(this.cursor));
		const { since, until } = this.draft ? this.draft.anchor : here;
		return { since: Math.min(since, here.since), until: Math.max(until, here.until) };
	}

	draw() {
		const { shown, plot, draft } = this;
		if (!shown || !plot)
			return;
		const hasCursor = this.cursor > 0 && shown.timeline.stepCount > 0;
		const cursor = hasCursor ? shown.timeline.stepAt(this.cursor) : -1;
		const changes = draft && { [draft.side ? "base" : "range"]: this.drafted };
		plot.draw({ ...shown, ...changes, cursor });
		byId("tooltip").hidden = !hasCursor;
		if (hasCursor)
			this.describe(shown, plot, cursor);
	}

	/**
	 * @param {Shown} shown
	 * @param {Plot} plot
	 * @param {number} step
	 */
	describe({ timeline, service }, plot, step) {
		const span = this.drafted;
		const [first, last] = [span.since, span.until - 1].map(time => timeline.stepAt(time));
		const coverage = first === last ? timeline.coverage(step) : 1;
		const total = `${spellLevel(timeline.level(timeline.total, first, last))} ${timeline.unit}`;
		const isUnread = span.since < timeline.answer.unread_until_ms;
		const part = `, in the ${spellLength(coverage * (span.until - span.since))} ` +
			(isUnread ? "read so far" : "recorded");
		const rows = timeline.ranking(first, last)
			.filter(({ series, level }) => service ? series.name === service && coverage : level)
			.slice(0, TOOLTIP_ROWS).map(({ series, level }) =>
				element("div", "row", ...serviceRow(series, level)));
		const tooltip = byId("tooltip");
		tooltip.replaceChildren(element("span", "", element("b", "", spellSpan(span))),
			element("span", "", !coverage ? isUnread ? "Not read yet" : "Nothing was recorded"
				: `All services: ${total}${coverage < WHOLE_COVERAGE ? part : ""}`), ...rows);

		const bounds = this.canvas.getBoundingClientRect();
		const x = bounds.left + plot.xOf(this.cursor);
		const fits = x + 16 + tooltip.offsetWidth < bounds.right;
		tooltip.style.left = `${Math.max(0, fits ? x + 16 : x - 16 - tooltip.offsetWidth)}px`;
		tooltip.style.top = `${Math.max(0, bounds.top + 24)}px`;
	}

	/**
	 * The selection whose edge is under the pointer, with the other edge as its anchor.
	 * @param {PointerEvent} event
	 */
	gripAt({ offsetX }) {
		const { shown, plot } = this;
		for (const side of /** @type {Side[]} */ (["", "base-"])) {
			const span = shown && (side ? shown.base : shown.range);
			if (!span || !plot || plot.xOf(span.until) - plot.xOf(span.since) < 4 * GRIP_PIXELS)
				continue;
			for (const [near, far] of [[span.since, span.until], [span.until, span.since]]) {
				if (Math.abs(plot.xOf(near) - offsetX) <= GRIP_PIXELS)
					return { side, anchor: { since: far, until: far } };
			}
		}
		return null;
	}

	/** @param {PointerEvent} event */
	point(event) {
		const plot = this.plot;
		if (!plot)
			return;
		this.cursor = plot.timeAt(event.offsetX);
		this.canvas.style.cursor = this.gripAt(event) ? "col-resize" : "";
		this.draw();
	}

	/** @param {PointerEvent} event */
	press(event) {
		if (event.button || !this.shown || !this.shown.timeline.stepCount)
			return;
		this.draft = null;
		this.point(event);
		this.draft = (!event.shiftKey && this.gripAt(event)) ||
			{ side: event.shiftKey ? "base-" : "", anchor: this.drafted };
		this.canvas.setPointerCapture(event.pointerId);
	}

	/** @param {Side} side */
	commit(side) {
		const span = this.drafted;
		this.draft = null;
		this.onSelect(side, span);
		this.draw();
	}

	leave() {
		this.cursor = 0;
		this.draft = null;
		this.draw();
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const { key, shiftKey } = event;
		if (event.altKey || event.ctrlKey || event.metaKey || !this.shown)
			return;
		const { timeline, range } = this.shown;
		const isKnown = key in MOVES || ["Enter", "b", "B", "+", "=", "-", "Escape"].includes(key);
		if (!isKnown || !timeline.stepCount)
			return;
		event.preventDefault();
		this.cursor = this.cursor || (range || timeline.view).until - 1;
		if (key in MOVES) {
			this.draft = shiftKey ? this.draft || { side: "", anchor: this.drafted } : null;
			const step = timeline.stepAt(this.cursor) + MOVES[key];
			const span = timeline.spanOf(Math.max(0, Math.min(step, timeline.stepCount - 1)));
			this.cursor = (span.since + span.until) / 2;
			this.draw();
			byId("spoken").textContent = byId("tooltip").innerText;
		} else if (key === "Escape") {
			this.leave();
		} else if (key === "Enter" || key.toLowerCase() === "b") {
			this.commit(key === "Enter" ? "" : "base-");
		} else {
			this.onZoom(key === "-" ? 2 : 1 / 2, this.cursor);
		}
	}
}
