import { Scale, spellAmount, spellShare, titleOf } from "./amounts.js";
import { addMenu, byId, element, inputById, setOptions } from "./elements.js";
import { FlameGraph } from "./graph.js";
import { KINDS, filterSamples, readProfile, sumStacks, weighLabel } from "./profile.js";
import { FunctionTable, sumFunctions } from "./table.js";
import { Box } from "./tree.js";

const FIRST_FILTERS = ["container", "process", "thread", "state"];
const MOST_FILTERS = 8;
const MOST_OPTIONS = 1000;

/** @type {import("./profile.js").Stored} */
const stored = JSON.parse(byId("profile").textContent || "");
const profile = readProfile(stored);
const settings = {
	type: stored.defaultType,
	comparison: profile.isComparison ? (stored.byShare ? "share" : "time") : "",
	widths: "both",
	/** @type {Map<string, string>} */
	filters: new Map(),
};
/** @type {Map<string, HTMLSelectElement>} */
const filterMenus = new Map();
let selection = select();
const graph = new FlameGraph({ ...selection, matches: null });
const table = new FunctionTable(func => {
	if (!func)
		return highlight(searchMatches());
	highlight(new Set([func]));
	byId("search").scrollIntoView({ block: "nearest" });
});

/** @param {import("./profile.js").Stack[]} stacks */
function plant(stacks) {
	const shape = { isInverted: inputById("inverted").checked, byLine: inputById("lines").checked };
	const root = new Box(shape, null, null);
	stacks.forEach(stack => root.add(stack));
	return root;
}

/** Everything that follows from the settings. */
function select() {
	const samples = filterSamples(profile.samples, settings.filters);
	const root = plant(sumStacks(samples, settings.type));
	const scale = new Scale(stored.types[settings.type], root.total, settings.comparison);
	return { samples, root, scale, widths: settings.widths, rows: sumFunctions(root.stacks) };
}

function reshape() {
	selection.root = plant(selection.root.stacks);
	graph.show({ ...graph.view, root: selection.root });
}

/** The functions that the search finds, or null without one. */
function searchMatches() {
	const query = inputById("search").value;
	const expression = /^\/(.+)\/$/.exec(query);
	let pattern;
	try {
		pattern = expression ? new RegExp(expression[1])
			: new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
	} catch (error) {
		return new Set();
	}
	const matches = pattern.test.bind(pattern);
	return query ? new Set(profile.functions.filter(({ name, path }) =>
		matches(name) || matches(path))) : null;
}

/** @param {Set<import("./profile.js").Func> | null} matches */
function highlight(matches) {
	const matched = matches ? selection.root.weighMatches(matches) : { now: 0, base: 0 };
	const isFound = matched.now || matched.base;
	byId("matched").textContent =
		isFound ? `Matched ${selection.scale.spell(matched)}` : matches ? "No match" : "";
	graph.show({ ...selection, matches });
}

function search() {
	const matches = searchMatches();
	highlight(matches);
	table.show(selection.rows.filter(row => !matches || matches.has(row.func)), selection.scale);
}

function showHeader() {
	const { type, total } = selection.scale;
	const amounts = new Scale(type, total, "time");
	const counter = stored.types.findIndex(({ name }) => name === "samples");
	const facts = [];
	if (profile.isComparison) {
		facts.push("from the base to the new profile");
	} else {
		if (stored.duration > 0)
			facts.push(`in ${spellAmount(stored.duration, "nanoseconds")}`);
		if (counter >= 0 && counter !== settings.type) {
			const count = selection.samples.reduce((sum, { values }) => sum + values[counter], 0);
			facts.push(`${count} sample${count === 1 ? "" : "s"}`);
		}
		if (stored.start > 0)
			facts.push(new Date(stored.start / 1e6).toLocaleString());
	}
	const amount = profile.isComparison ? amounts.spell(total) : amounts.spellSide(total, "now");
	byId("title").textContent = `${titleOf(type)}: ${amount}`;
	byId("summary").textContent = facts.join(" · ");
	document.title = `${byId("title").textContent} – stacktap`;
}

function showLegend() {
	const present = new Set(selection.rows.map(row => row.func.kind));
	const entries = profile.isComparison
		? [["more", "more than before"], ["same", "unchanged"], ["less", "less than before"]]
		: KINDS.filter(kind => present.has(kind)).map(kind => [kind, kind]);
	byId("legend").replaceChildren(...entries.map(([look, text]) =>
		element("li", `swatch ${look}`, text)));
}

/** Each menu offers what the other filters leave. */
function showFilters() {
	for (const [key, menu] of filterMenus) {
		const others = new Map(settings.filters);
		others.delete(key);
		const weights = weighLabel(filterSamples(profile.samples, others), key, settings.type);
		const total = weights.reduce((sum, [, weight]) => sum + weight, 0);
		const chosen = settings.filters.get(key) || "";
		const options = weights
			.filter(([value], rank) => value && (rank < MOST_OPTIONS || value === chosen))
			.map(([value, weight]) =>
				[value, profile.isComparison ? value : `${value}: ${spellShare(weight, total)}`]);
		setOptions(menu, [["", "all"], ...options], chosen);
	}
}

function show() {
	showHeader();
	showLegend();
	showFilters();
	search();
}

function update() {
	selection = select();
	show();
}

/** @param {string} key */
function addFilter(key) {
	const title = FIRST_FILTERS.includes(key) ? key[0].toUpperCase() + key.slice(1) : key;
	filterMenus.set(key, addMenu(title, [], "", value => {
		if (value)
			settings.filters.set(key, value);
		else
			settings.filters.delete(key);
		update();
	}));
}

function addMenus() {
	if (stored.types.length > 1) {
		const options = stored.types.map((type, position) => [String(position), titleOf(type)]);
		addMenu("Show", options, String(settings.type), value => {
			settings.type = Number(value);
			update();
		});
	}
	if (profile.isComparison) {
		const measures = [["time", "amount"], ["share", "share of the total"]];
		const widths = [["both", "both profiles"], ["now", "the new one"], ["base", "the base"]];
		addMenu("Compare", measures, settings.comparison, value => {
			settings.comparison = value;
			update();
		});
		addMenu("Widths", widths, settings.widths, value => {
			settings.widths = value;
			update();
		});
	}
	const keys = new Set(FIRST_FILTERS);
	for (const { values } of new Set(profile.samples.map(sample => sample.labels)))
		values.forEach((_, key) => keys.add(key));
	for (const key of keys) {
		if (filterMenus.size < MOST_FILTERS && weighLabel(profile.samples, key, 0).length > 1)
			addFilter(key);
	}
}

/** @param {KeyboardEvent} event */
function onShortcut(event) {
	const field = inputById("search");
	const isTyping = event.target === field || event.target instanceof HTMLSelectElement;
	if (event.altKey || event.ctrlKey || event.metaKey)
		return;
	if (event.key === "Escape" && (event.target === field || !graph.zoomed.parent)) {
		field.value = "";
		search();
	} else if (event.key === "Escape") {
		graph.zoom(selection.root);
	} else if (event.key === "Enter" && event.target === field) {
		graph.frame.focus();
	} else if (event.key === "/" && !isTyping) {
		field.focus();
		field.select();
		event.preventDefault();
	} else if (event.key === "i" && !isTyping) {
		byId("inverted").click();
	}
}

byId("comments").textContent = stored.comments.join("\n");
byId("search").addEventListener("input", search);
byId("inverted").addEventListener("change", reshape);
byId("lines").addEventListener("change", reshape);
byId("reset").addEventListener("click", () => graph.zoom(selection.root));
document.addEventListener("keydown", onShortcut);
addMenus();
show();
