// Draws the chart: stacked bands, their axes, the gaps and what is selected.

import { spellLength, timeTicks } from "./times.js";

/** @typedef {import("./times.js").Span} Span */
/** @typedef {import("./series.js").Timeline} Timeline */
/** @typedef {{service: string, range: Span | null, base: Span | null, cursor: number}} Scene */

const MARGIN = { left: 46, right: 8, top: 20, bottom: 24 };
const TICK_ROOM = 84;
// Neighbouring files never meet exactly.
export const WHOLE_COVERAGE = 0.97;

/** @param {number} peak */
function levelTicks(peak) {
	const least = (peak || 1) / 5;
	const power = 10 ** Math.floor(Math.log10(least));
	const size = [1, 2, 5].map(factor => factor * power).find(each => each >= least) || 10 * power;
	return [...Array(Math.ceil((peak || 1) / size) + 1).keys()].map(index => index * size);
}

export class Plot {
	/**
	 * @param {HTMLCanvasElement} canvas
	 * @param {Timeline} timeline
	 */
	constructor(canvas, timeline) {
		this.canvas = canvas;
		this.timeline = timeline;
		this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
		this.style = getComputedStyle(canvas);
		this.width = canvas.clientWidth - MARGIN.left - MARGIN.right;
		this.height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
		this.bottom = MARGIN.top + this.height;
	}

	/** @param {number} time */
	xOf(time) {
		const { since, until } = this.timeline.view;
		return MARGIN.left + (time - since) / (until - since) * this.width;
	}

	/** @param {number} x */
	timeAt(x) {
		const { since, until } = this.timeline.view;
		return since + Math.max(0, Math.min((x - MARGIN.left) / this.width, 1)) * (until - since);
	}

	/**
	 * On the screen's own pixels, or a seam would show between two steps.
	 * @param {Span} span
	 */
	edgesOf({ since, until }) {
		return [since, until].map(time => {
			const x = Math.max(MARGIN.left, Math.min(this.xOf(time), MARGIN.left + this.width));
			return Math.round(x * devicePixelRatio) / devicePixelRatio;
		});
	}

	/** @param {string} name */
	use(name) {
		this.pen.fillStyle = this.pen.strokeStyle = this.style.getPropertyValue(name);
	}

	/** @param {Scene} scene */
	draw({ service, range, base, cursor }) {
		const { canvas, pen, timeline } = this;
		canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
		canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.font = "12px system-ui, sans-serif";
		if (!timeline.stepCount)
			return;
		const bands = timeline.bands(service);
		const steps = [...Array(timeline.stepCount).keys()];
		const ticks = levelTicks(Math.max(...steps.map(step =>
			bands.reduce((sum, band) => sum + timeline.level(band, step), 0))));
		const scale = this.height / ticks[ticks.length - 1];
		this.drawAxes(ticks, scale);
		this.drawGaps(steps);
		this.drawBands(bands, steps, scale);
		const taken = range && this.drawSelection(range, "Range", "--focus", null);
		if (base)
			this.drawSelection(base, "Base", "--base", taken);
		if (cursor >= 0) {
			const [left, right] = this.edgesOf(timeline.spanOf(cursor));
			this.use("--text");
			pen.fillRect(Math.floor((left + right) / 2), MARGIN.top, 1, this.height);
		}
	}

	/**
	 * @param {number[]} ticks
	 * @param {number} scale pixels for a level of 1
	 */
	drawAxes(ticks, scale) {
		const { pen, timeline } = this;
		pen.textAlign = "right";
		for (const level of ticks) {
			const y = Math.round(this.bottom - level * scale);
			this.use("--rule");
			pen.fillRect(MARGIN.left, y, this.width, 1);
			this.use("--faint");
			pen.fillText(String(Number(level.toPrecision(3))), MARGIN.left - 6, y + 4);
		}
		pen.fillText(timeline.unit.split(" ")[0], MARGIN.left - 2, 10, MARGIN.left - 2);
		pen.textAlign = "center";
		for (const [time, label] of timeTicks(timeline.view, Math.max(this.width / TICK_ROOM, 1))) {
			const x = Math.round(this.xOf(time));
			const last = this.canvas.clientWidth - pen.measureText(label).width / 2;
			pen.fillRect(x, this.bottom, 1, 6);
			pen.fillText(label, Math.min(x, last), this.bottom + 19);
		}
	}

	/**
	 * A step without a recording is hatched. One that lacks a part is marked below the axis.
	 * @param {number[]} steps
	 */
	drawGaps(steps) {
		const { pen, timeline } = this;
		pen.save();
		pen.beginPath();
		this.use("--faint");
		for (const step of steps) {
			const [left, right] = this.edgesOf(timeline.spanOf(step));
			if (!timeline.coverage(step))
				pen.rect(left, MARGIN.top, right - left, this.height);
			if (timeline.coverage(step) < WHOLE_COVERAGE)
				pen.fillRect(left, this.bottom + 1, Math.max(right - left, 1), 3);
		}
		pen.clip();
		pen.beginPath();
		for (let x = MARGIN.left - this.height; x < MARGIN.left + this.width; x += 8) {
			pen.moveTo(x, this.bottom);
			pen.lineTo(x + this.height, MARGIN.top);
		}
		this.use("--rule");
		pen.stroke();
		pen.restore();
	}

	/**
	 * @param {import("./series.js").Series[]} bands
	 * @param {number[]} steps
	 * @param {number} scale
	 */
	drawBands(bands, steps, scale) {
		const tops = steps.map(() => this.bottom);
		for (const band of bands) {
			this.use(band.color);
			for (const step of steps) {
				const [left, right] = this.edgesOf(this.timeline.spanOf(step));
				const below = Math.round(tops[step]);
				tops[step] -= this.timeline.level(band, step) * scale;
				// A burst must not fall between two pixels.
				const top = Math.round(tops[step]);
				this.pen.fillRect(left, top, Math.max(right - left, 1), below - top);
			}
		}
	}

	/**
	 * @param {Span} span
	 * @param {string} name
	 * @param {string} color
	 * @param {number[] | null} taken the left and right of another's label
	 * @returns {number[] | null} those of its own
	 */
	drawSelection(span, name, color, taken) {
		const { pen, timeline: { view } } = this;
		if (span.until <= view.since || span.since >= view.until)
			return null;
		const [left, right] = this.edgesOf(span);
		const label = `${name} ${spellLength(span.until - span.since)}`;
		const width = pen.measureText(label).width;
		this.use(color);
		// Behind the bands, so that they keep the colours of the list.
		pen.save();
		pen.globalAlpha = 0.22;
		pen.globalCompositeOperation = "destination-over";
		pen.fillRect(left, MARGIN.top, right - left, this.height);
		pen.restore();
		pen.fillRect(left - 1, MARGIN.top - 3, right - left + 2, 3);
		for (const x of [left - 1, right])
			pen.fillRect(x, MARGIN.top, 1, this.height);
		// The base usually ends where the range begins, so their labels lean apart.
		const wanted = name === "Base" ? right - width - 4 : left + 2;
		let x = Math.max(MARGIN.left + 4, Math.min(wanted, MARGIN.left + this.width - width));
		if (taken && x < taken[1] && x + width > taken[0])
			x = taken[0] - width > MARGIN.left ? taken[0] - width : taken[1];
		pen.textAlign = "left";
		pen.fillText(label, x, 12);
		return [x - 6, x + width + 6];
	}
}
