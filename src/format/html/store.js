// A page's one state, which is also the fragment of its URL. Controls only ever change this, and
// all that is shown is drawn from it.

/** @typedef {Readonly<Record<string, string>>} State it has every field of its store */
/** @typedef {{initial: string, accepts: (value: string) => boolean}} Field */

// Browsers refuse more than some 20 changes of the URL a second.
const TYPING_PAUSE_MS = 100;

export class Store {
	/**
	 * @param {Map<string, Field>} fields
	 * @param {() => void} onChange
	 */
	constructor(fields, onChange) {
		this.fields = fields;
		this.onChange = onChange;
		this.state = this.read();
		this.gesture = "";
		this.timer = 0;
		addEventListener("popstate", () => {
			this.cancelWrite();
			this.gesture = "";
			this.state = this.read();
			onChange();
		});
	}

	/**
	 * What the URL lacks or gets wrong is as at the start.
	 * @returns {State}
	 */
	read() {
		const given = new URLSearchParams(location.hash.slice(1));
		return Object.fromEntries([...this.fields].map(([name, { initial, accepts }]) => {
			const value = given.get(name);
			return [name, value !== null && accepts(value) ? value : initial];
		}));
	}

	cancelWrite() {
		clearTimeout(this.timer);
		this.timer = 0;
	}

	/** @param {"pushState" | "replaceState"} how */
	write(how) {
		const url = new URL(location.href);
		url.hash = String(new URLSearchParams([...this.fields]
			.filter(([name, { initial }]) => this.state[name] !== initial)
			.map(([name]) => [name, this.state[name]])));
		this.cancelWrite();
		// The history page of `serve` frames this one, and keeps the steps for Back itself.
		const detail = { fragment: url.hash.slice(1), isStep: how === "pushState" };
		const isOwn = !frameElement ||
			frameElement.dispatchEvent(new CustomEvent("viewchange", { detail, cancelable: true }));
		try {
			// A whole URL is refused if the page's own has a password, which `location` leaves out.
			history[isOwn ? how : "replaceState"](null, "",
				url.pathname + url.search + url.hash);
		} catch (error) {
			// A sandboxed frame has no history to write to, and the page works without.
		}
	}

	/**
	 * Each change is a step for Back, except that those of one gesture in a row make one step.
	 * @param {State} changes
	 * @param {string} gesture
	 */
	change(changes, gesture = "") {
		if (Object.entries(changes).every(([name, value]) => this.state[name] === value))
			return;
		const continues = gesture && gesture === this.gesture;
		if (this.timer && !continues)
			this.write("replaceState");
		this.state = { ...this.state, ...changes };
		this.gesture = gesture;
		this.cancelWrite();
		if (continues)
			this.timer = setTimeout(() => this.write("replaceState"), TYPING_PAUSE_MS);
		else
			this.write("pushState");
		this.onChange();
	}

	/**
	 * @param {string} key a function's or a site's, or empty
	 * @param {State} changes any others
	 */
	select(key, changes = {}) {
		const lengths = { "rows.callers": "", "rows.callees": "", "rows.function-lines": "" };
		this.change(key === this.state.selected ? changes
			: { ...changes, ...lengths, selected: key });
	}
}
