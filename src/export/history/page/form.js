// The fields in which a selection is typed.

import { byId, inputById } from "../../../format/html/elements.js";
import { readTime, spellTime } from "./times.js";

/** @typedef {import("./times.js").Span} Span */
/** @typedef {import("./question.js").Side} Side */

const SIDES = /** @type {Side[]} */ (["", "base-"]);
const TEXT_FIELDS = ["where", "group-by"];
const GROUPINGS = ["process", "container", "unit", "thread", "state", "container,process", "none"];
const TIME_CURE = "Write 14:05, 2026-01-31 14:05:30, 2026-01-31T13:05Z, -10m or now; " +
	"for an end, also +5m.";

export class Form {
	/**
	 * @param {(side: Side, span: Span | null) => void} onSelect
	 * @param {(changes: Record<string, string>) => void} onChange
	 */
	constructor(onSelect, onChange) {
		this.onSelect = onSelect;
		/** @type {Record<Side, Span | null>} */
		this.spans = { "": null, "base-": null };
		/** @type {Map<string, string>} what each field was last given */
		this.given = new Map();

		for (const side of SIDES) {
			for (const end of /** @type {const} */ (["since", "until"]))
				byId(side + end).addEventListener("change", () => this.readEnd(side, end));
		}
		for (const field of TEXT_FIELDS.map(inputById))
			field.addEventListener("change", () => onChange({ [field.id]: field.value.trim() }));
		byId("compares").addEventListener("change", () => {
			const range = this.spans[""];
			onSelect("base-", range && inputById("compares").checked
				? { since: 2 * range.since - range.until, until: range.since } : null);
		});
		byId("keys-of-labels").append(...GROUPINGS.map(keys => new Option(keys)));
	}

	/**
	 * An end that is typed beyond the other takes that one along.
	 * @param {Side} side
	 * @param {"since" | "until"} end
	 */
	readEnd(side, end) {
		const span = this.spans[side];
		const field = inputById(side + end);
		if (!span)
			return;
		const time = readTime(field.value, span.since, end === "until" ? span.since : NaN);
		const isTime = time > Date.UTC(2000, 0) && time < Date.UTC(2200, 0);
		field.setAttribute("aria-invalid", String(!isTime));
		byId("refusal").textContent = isTime ? "" : `“${field.value}” is not a time. ${TIME_CURE}`;
		if (!isTime)
			return;
		const length = span.until - span.since;
		const [since, until] = end === "since" ? [time, span.until] : [span.since, time];
		field.value = spellTime(time);
		this.onSelect(side, since < until ? { since, until }
			: end === "since" ? { since, until: since + length }
				: { since: until - length, until });
	}

	/**
	 * What is being typed stays, unless the state has changed under it.
	 * @param {string} id
	 * @param {string} text
	 */
	give(id, text) {
		if (this.given.get(id) === text)
			return;
		this.given.set(id, text);
		const field = inputById(id);
		const wasChosen = document.activeElement === field &&
			field.selectionEnd !== field.selectionStart;
		field.value = text;
		if (wasChosen)
			field.select();
		if (field.getAttribute("aria-invalid") === "true")
			byId("refusal").textContent = "";
		field.removeAttribute("aria-invalid");
	}

	/**
	 * @param {import("../../../format/html/store.js").State} state
	 * @param {Span | null} range
	 * @param {Span | null} base
	 */
	show(state, range, base) {
		this.spans = { "": range, "base-": base };
		for (const side of SIDES) {
			const span = this.spans[side];
			this.give(`${side}since`, span ? spellTime(span.since) : "");
			this.give(`${side}until`, span ? spellTime(span.until) : "");
		}
		for (const id of TEXT_FIELDS)
			this.give(id, state[id]);
		for (const id of ["since", "until", "compares"])
			inputById(id).disabled = !range;
		inputById("compares").checked = Boolean(base);
		byId("base-since").hidden = byId("base-end").hidden = !base;
	}
}
