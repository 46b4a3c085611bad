// Keeps the chart's data up to date: asks again while files are unread, and as new ones come.

import { byId } from "../../../format/html/elements.js";
import { urlOf } from "./question.js";
import { Timeline } from "./series.js";
import { SECOND } from "./times.js";

const REFRESH_MS = 15 * SECOND;
// A tab that is left open on a long history must not keep the agent busy.
const REST_FACTOR = 50;
const RETRY_MS = 2 * SECOND;

/**
 * @param {string} text
 * @param {boolean} isProblem
 */
function sayOfChart(text, isProblem = false) {
	byId("chart-status").textContent = text;
	byId("chart-status").classList.toggle("problem", isProblem);
}

/** @param {import("./series.js").Answer} answer */
function showProgress(answer) {
	const { files, unread_files, unreadable_files, other_mode_files, first_ms } = answer;
	const progress = /** @type {HTMLProgressElement} */ (byId("progress"));
	progress.hidden = !unread_files;
	progress.max = files || 1;
	progress.value = files - unread_files;
	sayOfChart([
		unread_files && `Reading files for the first time: ${files - unread_files} of ${files}.`,
		unreadable_files && `Files that cannot be read: ${unreadable_files}.`,
		other_mode_files && `Files of another mode, left out: ${other_mode_files}.`,
		first_ms && !files && "Nothing was recorded in this time.",
		!first_ms && "No file has been written yet. The chart begins when the first interval ends.",
	].filter(Boolean).join(" "));
}

export class Loader {
	/** @param {() => void} onData */
	constructor(onData) {
		this.onData = onData;
		/** @type {Timeline | null} */
		this.timeline = null;
		this.url = "";
		this.isLive = false;
		this.timer = 0;
		this.aborter = new AbortController();
		document.addEventListener("visibilitychange", () =>
			this.isLive && !document.hidden && this.load());
	}

	/**
	 * @param {string[][]} parameters
	 * @param {boolean} isLive whether the chart ends at the newest file
	 */
	want(parameters, isLive) {
		const url = urlOf("history/chart", parameters);
		this.isLive = isLive;
		if (url === this.url)
			return;
		this.url = url;
		byId("chart").setAttribute("aria-busy", "true");
		this.load();
	}

	/** @param {number} delay */
	later(delay) {
		this.timer = setTimeout(() => document.hidden && this.isLive || this.load(), delay);
	}

	async load() {
		clearTimeout(this.timer);
		this.aborter.abort();
		const { signal } = this.aborter = new AbortController();
		const started = performance.now();
		let answer;
		try {
			const response = await fetch(this.url, { signal });
			if (!response.ok) {
				sayOfChart(await response.text(), true);
				return this.later(REFRESH_MS);
			}
			answer = await response.json();
		} catch (error) {
			if (signal.aborted)
				return;
			sayOfChart("stacktap does not answer. The chart may be out of date.", true);
			return this.later(RETRY_MS);
		}
		showProgress(answer);
		byId("chart").setAttribute("aria-busy", String(answer.unread_files > 0));
		if (answer.unread_files)
			this.load();
		else if (!answer.first_ms)
			this.later(RETRY_MS);
		else if (this.isLive)
			this.later(Math.max(REFRESH_MS, REST_FACTOR * (performance.now() - started)));
		// Drawing the same again would only take the buttons from under the pointer.
		if (this.timeline && JSON.stringify(this.timeline.answer) === JSON.stringify(answer))
			return;
		this.timeline = new Timeline(answer, this.timeline);
		this.onData();
	}
}
