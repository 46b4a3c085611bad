// Joins the parts of the history page: a change of the state, or new data, draws them all.

import { button, byId, copyText } from "../../../format/html/elements.js";
import { Store } from "../../../format/html/store.js";
import { Chart } from "./chart.js";
import { Form } from "./form.js";
import { showServices } from "./legend.js";
import { Loader } from "./loader.js";
import { CONJUNCTION, commandOf, historyFields, parametersOf } from "./question.js";
import { spanFields, spanIn, urlOf, visible } from "./question.js";
import { Result } from "./result.js";
import { MINUTE, SECOND, spellLength, spellSpan } from "./times.js";

/** @typedef {import("./times.js").Span} Span */

const LAST_SPANS = [["15m", "15 min"], ["1h", "1 h"], ["6h", "6 h"], ["1d", "1 day"], ["", "All"]];
const FIRST_RANGE_MS = 5 * MINUTE;
const LEAST_VIEW_MS = 2 * SECOND;

/** The page's own parameters mean what its fields do, and become those. */
function adoptParameters() {
	const given = new URLSearchParams(location.search);
	const state = new URLSearchParams(location.hash.slice(1));
	for (const name of ["where", "group-by"]) {
		if (given.has(name) && !state.has(name))
			state.set(name, given.getAll(name).join(CONJUNCTION));
	}
	if (location.search)
		history.replaceState(null, "", `${location.pathname}#${state}`);
}

/** @param {import("./chart.js").Shown} shown */
function showHeading({ timeline, service }) {
	const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
	byId("title").textContent =
		`${timeline.title} ${service ? `of ${visible(service)}` : "by service"}`;
	byId("summary").textContent = timeline.stepCount
		? `in ${timeline.unit} · ${spellSpan(timeline.view)} (${zone})` : "";
	document.title = `${byId("title").textContent} – ${location.hostname} – stacktap`;
}

function startHistory() {
	adoptParameters();
	const store = new Store(historyFields(), render);
	const loader = new Loader(render);
	const chart = new Chart(select, zoom);
	const form = new Form(select, ask);
	const result = new Result(store);
	/** @type {Span | null} until one is chosen: the last minutes, as they were at first */
	let firstRange = null;
	const lastButtons = LAST_SPANS.map(([last, text]) =>
		button(text, () => store.change({ last, ...spanFields("view-", null) }), last));

	function currentRange() {
		return spanIn(store.state, "") || firstRange;
	}

	/**
	 * The range goes into the URL with any change of the question, so that a link shows the same.
	 * @param {Record<string, string>} changes
	 */
	function ask(changes) {
		result.forgetRefusal();
		store.change({ ...spanFields("", currentRange()), ...changes });
		render();
	}

	/**
	 * @param {import("./question.js").Side} side
	 * @param {Span | null} span
	 */
	function select(side, span) {
		ask(spanFields(side, span));
	}

	/**
	 * The chart stays within what there is, and follows the newest file once it shows all.
	 * @param {Span} span
	 */
	function look({ since, until }) {
		if (!loader.timeline || !loader.timeline.answer.first_ms)
			return;
		const { first_ms: first, last_ms: last } = loader.timeline.answer;
		const length = Math.ceil(Math.max(until - since, LEAST_VIEW_MS));
		const start = Math.round(Math.max(first, Math.min(since, last - length)));
		store.change({ last: "", ...spanFields("view-",
			length < last - first ? { since: start, until: start + length } : null) });
	}

	/** @param {(view: Span) => Span} move */
	function moveView(move) {
		const view = spanIn(store.state, "view-") || (loader.timeline && loader.timeline.view);
		if (view)
			look(move(view));
	}

	/**
	 * @param {number} factor
	 * @param {number} [time] stays in its place; by default the middle
	 */
	function zoom(factor, time) {
		moveView(({ since, until }) => {
			const fixed = time || (since + until) / 2;
			const start = fixed + (since - fixed) * factor;
			return { since: start, until: start + (until - since) * factor };
		});
	}

	/** @param {number} share of the chart's width */
	function pan(share) {
		moveView(({ since, until }) =>
			({ since: since + (until - since) * share, until: until + (until - since) * share }));
	}

	function zoomToSelection() {
		const range = currentRange();
		if (!range)
			return;
		const base = spanIn(store.state, "base-") || range;
		const since = Math.min(range.since, base.since), until = Math.max(range.until, base.until);
		look({ since: since - (until - since) / 4, until: until + (until - since) / 4 });
	}

	/**
	 * @param {import("./series.js").Answer} answer
	 * @param {Span | null} range
	 */
	function showResult(answer, range) {
		byId("exports").hidden = !range;
		if (!range)
			return result.show(urlOf("latest", []), "Sampling…");
		const parameters = parametersOf(store.state, range, answer.service_key);
		const url = urlOf("history/graph", parameters);
		const command = commandOf(answer.directory, parameters);
		result.show(url, `Reading ${spellLength(range.until - range.since)} of files…`);
		byId("alone").setAttribute("href", `${url}#${store.state.graph}`);
		byId("pprof").setAttribute("href", urlOf("history/profile", parameters));
		if (byId("command").textContent !== command) {
			byId("command").textContent = command;
			byId("copied").textContent = "";
		}
	}

	function render() {
		const { state } = store;
		const view = spanIn(state, "view-");
		const wanted = view ? spanFields("", view) : { since: state.last && `-${state.last}` };
		loader.want(Object.entries({ ...wanted, service: state.service })
			.filter(([, value]) => value), !view);
		for (const choice of lastButtons)
			choice.setAttribute("aria-pressed", String(!view && choice.name === state.last));
		const timeline = loader.timeline;
		if (!timeline)
			return;
		const { first_ms: first, last_ms: last } = timeline.answer;
		if (first && !firstRange) {
			const until = Math.ceil((last + 1) / SECOND) * SECOND;
			firstRange = { since: Math.max(until - FIRST_RANGE_MS, first - first % SECOND), until };
		}
		const shown = {
			timeline, service: state.service, range: currentRange(), base: spanIn(state, "base-"),
		};
		showHeading(shown);
		chart.show(shown);
		showServices(shown, service => ask({ service }));
		form.show(state, shown.range, shown.base);
		showResult(timeline.answer, shown.range);
	}

	byId("spans").append(...lastButtons);
	byId("earlier").addEventListener("click", () => pan(-1 / 2));
	byId("later").addEventListener("click", () => pan(1 / 2));
	byId("zoom-in").addEventListener("click", zoomToSelection);
	byId("zoom-out").addEventListener("click", () => zoom(3));
	byId("copy-command").addEventListener("click", async () => {
		byId("copied").textContent = await copyText(byId("command")) ? "Copied" : "Cannot copy";
	});
	render();
}

startHistory();
