// The selection's flame graph, which is the html format's own page in a frame. That page's view is
// a field of this one's state, so one link holds both, and Back undoes the steps of both.

import { byId, element } from "../../../format/html/elements.js";

export class Result {
	/** @param {import("../../../format/html/store.js").Store} store */
	constructor(store) {
		this.store = store;
		this.box = byId("result");
		this.url = "";
		this.fragment = "";
		this.stepCount = 0;
		/** @type {HTMLIFrameElement | null} */
		this.frame = null;
	}

	/**
	 * @param {string} url
	 * @param {string} meanwhile what to say until it has loaded
	 */
	show(url, meanwhile) {
		const fragment = this.store.state.graph;
		// An empty fragment would scroll this page to the top of the frame.
		const whole = `${url}#${fragment || "-"}`;
		const inner = this.frame && this.frame.contentWindow;
		const isLoading = this.box.getAttribute("aria-busy") === "true";
		if (url !== this.url || (isLoading && fragment !== this.fragment))
			this.open(whole, meanwhile);
		else if (inner && fragment !== this.fragment)
			inner.location.replace(whole);
		this.url = url;
		this.fragment = fragment;
	}

	/**
	 * A new frame adds no step for Back, and removing the old one ends its request.
	 * @param {string} url
	 * @param {string} meanwhile
	 */
	open(url, meanwhile) {
		const frame = element("iframe", "");
		const status = byId("result-status");
		frame.title = "Flame graph";
		frame.src = url;
		frame.addEventListener("viewchange", event =>
			this.follow(/** @type {CustomEvent} */ (event)));
		frame.addEventListener("load", () => {
			const page = frame.contentDocument;
			const isGraph = page && page.contentType === "text/html";
			status.textContent = !page ? "stacktap does not answer."
				: isGraph ? "" : page.body.textContent;
			status.className = "problem";
			this.box.setAttribute("aria-busy", "false");
			if (isGraph)
				return;
			frame.remove();
			this.frame = null;
		});
		if (this.frame)
			this.frame.remove();
		status.textContent = meanwhile;
		status.className = "hint";
		this.box.setAttribute("aria-busy", "true");
		this.box.append(this.frame = frame);
	}

	/** After a refusal, the next show() asks again. */
	forgetRefusal() {
		this.url = this.frame ? this.url : "";
	}

	/** @param {CustomEvent<{fragment: string, isStep: boolean}>} event */
	follow(event) {
		event.preventDefault();
		this.fragment = event.detail.fragment;
		this.stepCount += Number(event.detail.isStep);
		this.store.change({ graph: this.fragment }, `graph ${this.stepCount}`);
	}
}
