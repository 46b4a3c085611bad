// Joins the parts: a change of the state draws them all.

import { answerTables } from "./answer.js";
import { Controls } from "./controls.js";
import { byId, inputById } from "./elements.js";
import { functionTable } from "./functions.js";
import { FlameGraph } from "./graph.js";
import { Panel } from "./panel.js";
import { readProfile } from "./profile.js";
import { Search } from "./search.js";
import { fieldsFor, filterKeys } from "./state.js";
import { Store } from "./store.js";
import { viewer } from "./view.js";

function start() {
	const profile = readProfile(JSON.parse(byId("profile").textContent || ""));
	const filters = filterKeys(profile);
	const store = new Store(fieldsFor(profile, filters), render);
	const search = new Search(profile.sites, render);
	const viewOf = viewer(profile, filters, search);
	let view = viewOf(store.state);
	const controls = new Controls(store, profile, filters, view);
	const showAnswer = answerTables(store, profile);
	const showFunctions = functionTable(store);
	const panel = new Panel(store, view);
	const graph = new FlameGraph(store, view);
	const field = inputById("search");

	function render() {
		// A page that became shorter would be scrolled back.
		document.body.style.minHeight = scrollY ? `${scrollY + innerHeight}px` : "";
		view = viewOf(store.state);
		controls.show(view);
		showAnswer(view);
		showFunctions(view);
		panel.show(view);
		keepFocusInSight();
		graph.show(view);
	}

	/** The panel moves to the top rather than cover the row that was chosen, or scroll the page. */
	function keepFocusInSight() {
		const focused = document.activeElement;
		if (focused && panel.box.contains(focused))
			return;
		const isCovered = focused instanceof HTMLButtonElement && Boolean(view.selected) &&
			focused.getBoundingClientRect().bottom > innerHeight - panel.box.offsetHeight;
		document.documentElement.classList.toggle("docked-above", isCovered);
	}

	/** Undoes one thing, the nearest first. */
	function stepOut() {
		if (document.activeElement === field && store.state.search)
			store.change({ search: "" });
		else if (view.picked || panel.box.contains(document.activeElement))
			store.select("");
		else if (view.zoomed.parent)
			controls.resetZoom();
		else
			store.change({ search: "", zoom: "", invertedZoom: "" });
	}

	/** @param {KeyboardEvent} event */
	function onShortcut(event) {
		const { key, target } = event;
		if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing)
			return;
		if (key === "Escape") {
			stepOut();
		} else if (key === "Enter" && target === field) {
			graph.frame.focus({ preventScroll: true });
		} else if (target === field || target instanceof HTMLSelectElement) {
			return;
		} else if (key === "/") {
			field.focus();
			field.select();
		} else if (key === "i") {
			controls.toggle("inverted");
		} else if (key === "l") {
			controls.toggle("lines");
		} else if (key === "f" && profile.hasViews) {
			const choices = [...controls.frameButtons.keys()];
			const next = choices.indexOf(store.state.frames) + 1;
			controls.showFrames(choices[next % choices.length]);
		} else if (key === "s" && view.selected) {
			byId("copy-name").focus();
		} else {
			return;
		}
		event.preventDefault();
	}

	document.addEventListener("keydown", onShortcut);
	// So that the first key does not pay for it.
	field.addEventListener("focus", () => setTimeout(() => search.index()));
	addEventListener("pageshow", render);
	render();
}

start();
