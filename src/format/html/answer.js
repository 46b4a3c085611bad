// The tables that the text report opens with: own lines, own functions and libraries.

import { Scale } from "./amounts.js";
import { ensure, remembering } from "./caches.js";
import { byId } from "./elements.js";
import { spellPlace, spellShortPlace } from "./profile.js";
import { Tally, hasWeight, sumFunctions, sumStacks, sumWeights, weightOf } from "./sums.js";
import { Listing, textColumn, weightColumns } from "./table.js";

/** @typedef {import("./profile.js").Sample} Sample */
/** @typedef {import("./profile.js").Site} Site */
/** @typedef {import("./table.js").Content} Content */
/** @typedef {{samples: Sample[], type: number, scale: Scale}} Portion */

const FIRST_LINES = 8;
const FIRST_PARKED = 3;
const FIRST_TOTALS = 6;
// In percent of a line, as in the report.
const LEAST_CAUSE = 10;
const NEARLY_ALL = 90;

/**
 * @param {Sample[]} samples
 * @param {number} type
 */
function weighSamples(samples, type) {
	return sumWeights(samples.map(sample => weightOf(sample, type)));
}

/**
 * The greatest parts of some samples, as "loads (json) 70%, the line itself 25%". In a comparison
 * they are the new side's, unless it has none.
 * @param {Portion} portion
 * @param {(sample: Sample) => string | undefined} partOf
 * @param {boolean} namesOne however small the greatest is
 */
function spellParts({ samples, type }, partOf, namesOne) {
	const whole = weighSamples(samples, type);
	const side = whole.now ? "now" : "base";
	/** @type {Map<string, number>} */
	const shares = new Map();
	for (const sample of samples) {
		const part = partOf(sample);
		const share = 100 * weightOf(sample, type)[side] / whole[side];
		if (part)
			shares.set(part, (shares.get(part) || 0) + share);
	}
	const parts = [...shares].sort((left, right) => right[1] - left[1])
		.filter(([, share], rank) => share >= LEAST_CAUSE || namesOne && !rank);
	return parts.length && parts[0][1] >= NEARLY_ALL ? parts[0][0]
		: parts.map(([part, share]) => `${part} ${share.toFixed(0)}%`).join(", ");
}

/** @param {Portion} portion */
function spellCauses(portion) {
	const works = spellParts(portion, ({ blame }) => blame.work, false);
	return spellParts(portion, ({ blame }) => blame.call, true) + (works && `, incl. ${works}`);
}

/**
 * @param {Portion} portion
 * @param {import("./profile.js").Stored} stored
 * @returns {Content}
 */
function ownLines(portion, { isLatency, hasSource }) {
	const { samples, type, scale } = portion;
	/** @type {Tally<Site>} */
	const tally = new Tally();
	/** @type {Map<object, Sample[]>} */
	const byRow = new Map();
	for (const sample of samples) {
		const { line } = sample.blame;
		if (!line)
			continue;
		// A lambda shares its line with the function around it, except in the report of latency.
		const key = line.line && !isLatency ? `${line.line} ${line.file}` : line;
		ensure(byRow, tally.count(line, weightOf(sample, type), false, key), () => []).push(sample);
	}
	/** @param {object} row */
	const under = row => ({ ...portion, samples: byRow.get(row) || [] });
	const columns = [
		...weightColumns(scale, "Share", "total"),
		textColumn("place", "Line", ({ item }) => spellShortPlace(item) || item.func.name, {
			look: "line",
			selects: "line",
			hint: ({ item }) => `${spellPlace(item)} in ${item.func.name}`,
		}),
		hasSource
			? textColumn("source", "Source", ({ item }) => item.source || `(in ${item.func.name})`)
			: textColumn("name", "Function", ({ item }) => item.func.name),
		textColumn("causes", "Went into", row => spellCauses(under(row))),
	];
	if (isLatency) {
		columns.push(textColumn("states", "State", row =>
			spellParts(under(row), ({ labels }) => labels.values.get("state"), true)));
	}
	return { columns, rows: tally.ranked(scale), addsUp: true };
}

/**
 * @param {Portion} portion
 * @returns {Content}
 */
function ownFunctions({ samples, type, scale }) {
	const stacks = sumStacks(samples, type, "ownFunctions");
	const outside = sumWeights(stacks.filter(({ sites }) => !sites.length));
	const columns = [
		weightColumns(scale, "Total", "total")[0],
		weightColumns(scale, "Self", "self")[0],
		textColumn("name", "Function", ({ item }) => item.func.name, { selects: "function" }),
		textColumn("place", "Where", ({ item }) => spellPlace(item.func)),
	];
	const rests = hasWeight(outside) ? [{ text: "under no own function", total: outside }] : [];
	return { columns, rows: sumFunctions(stacks, false).ranked(scale), rests };
}

/**
 * @param {Portion} portion
 * @returns {Content}
 */
function libraries({ samples, type, scale }) {
	/** @type {Tally<string>} */
	const tally = new Tally();
	for (const sample of samples)
		tally.count(sample.blame.library, weightOf(sample, type));
	const columns = [
		...weightColumns(scale, "Share", "total"),
		textColumn("name", "Library", ({ item }) => item),
	];
	return { columns, rows: tally.ranked(scale), addsUp: true };
}

/**
 * Suspended tasks have a table of their own, unless only they are shown. A task that waits for
 * others is in no table, since their waits are its time.
 * @param {Sample[]} samples
 */
function setTasksApart(samples) {
	/** @param {Sample} sample */
	const isOfTask = ({ labels }) => labels.values.get("state") === "awaiting";
	const threads = samples.filter(sample => !isOfTask(sample));
	const tasks = samples.filter(sample => isOfTask(sample) &&
		!sample.frames.all.some(({ func }) => func.name === "[other tasks]"));
	return threads.length ? { all: threads, tasks } : { all: tasks, tasks: [] };
}

/**
 * Wall time is mostly that of threads which wait for work. So there the tables divide only the time
 * under own lines, and set parked threads apart, unless no other has an own line.
 * @param {import("./profile.js").Stored} stored
 * @param {Sample[]} shown
 * @param {number} type
 * @param {string} compare
 */
function sumAnswer(stored, shown, type, compare) {
	const { all, tasks } = setTasksApart(shown.filter(({ values }) => values[type]));
	const waits = tasks.filter(({ blame, labels }) => blame.line && !labels.isParked);
	const taskScale = new Scale(stored.types[type], weighSamples(waits, type), compare);
	const outside = all.filter(({ blame }) => !blame.line);
	const inside = all.filter(({ blame }) => blame.line);
	const awake = inside.filter(({ labels }) => !labels.isParked);
	const samples = !stored.isLatency ? all : awake.length ? awake : inside;
	const scale = new Scale(stored.types[type], weighSamples(samples, type), compare);
	const portion = { samples, type, scale };
	const where = spellParts({ ...portion, samples: outside }, ({ blame }) => blame.library, true);
	const parked = [...samples === awake ? inside : [], ...tasks]
		.filter(({ blame, labels }) => blame.line && labels.isParked);
	const total = weighSamples(outside, type);
	const rests = [{ text: `under no own line: ${where}`, total, isApart: stored.isLatency }];
	const parkedLines = ownLines({ ...portion, samples: parked }, stored);
	const contents = [
		{ ...ownLines(portion, stored), rests: outside.length ? rests : [] },
		ownLines({ samples: waits, type, scale: taskScale }, stored),
		// Their time is no share of the whole.
		{ ...parkedLines, columns: parkedLines.columns.slice(1) },
		ownFunctions(portion),
		libraries(portion),
	];
	return { scale, inside, outside, waits, parked, contents };
}

/**
 * Gives the function that draws the tables.
 * @param {import("./store.js").Store} store
 * @param {import("./profile.js").Profile} profile
 */
export function answerTables(store, { stored, isComparison }) {
	const answerOf = remembering(sumAnswer);
	const listings = [
		new Listing(store, "own-lines", FIRST_LINES),
		new Listing(store, "task-lines", FIRST_LINES),
		new Listing(store, "parked-lines", FIRST_PARKED),
		new Listing(store, "own-functions", FIRST_TOTALS),
		new Listing(store, "libraries", FIRST_TOTALS),
	];
	// Lines move with every edit, so a comparison leads with functions, as its report does.
	if (isComparison) {
		byId("answer").before(byId("totals"));
		byId("functions-title").before(byId("answer"));
		byId("answer-note").textContent = "matched by number, which an edit above them changes";
	}
	return (/** @type {import("./view.js").View} */ view) => {
		const { state, samples, type } = view;
		for (const id of ["answer", "totals", "functions-title"])
			byId(id).hidden = state.frames !== "own";
		if (state.frames !== "own")
			return;
		const { scale, inside, outside, waits, parked, contents } =
			answerOf(stored, samples, type, state.compare);
		const isOfGil = stored.isLatency && scale.type.name.startsWith("gil_");
		byId("answer-title").textContent = isOfGil ? "Lines that held the GIL" : "Own lines";
		for (const note of document.querySelectorAll(".whole")) {
			note.textContent = stored.isLatency && !isOfGil
				? `; shares are of the ${scale.spellSide(scale.total, "now")} under own lines` : "";
		}
		byId("tasks").hidden = !waits.length;
		byId("parked").hidden = !parked.length;
		byId("no-own").hidden = inside.length > 0 || !outside.length;
		byId("no-source").hidden = !inside.length || stored.hasSource ||
			!stored.languages.includes("Python");
		listings.forEach((listing, at) => listing.show(contents[at], view));
	};
}
