// Text reaches the page only through these functions and the canvas, so it is never markup.

/** @param {string} id */
export function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
	return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
	const made = document.createElement(tag);
	made.className = className;
	made.append(...children);
	return made;
}

/**
 * @param {Node | string} content
 * @param {() => void} onClick
 * @param {string} name by which the focus finds it again, once it has been drawn anew
 */
export function button(content, onClick, name) {
	const made = element("button", "", content);
	made.name = name;
	made.addEventListener("click", onClick);
	return made;
}

/**
 * Text that loses its start, not its end, when there is no room for it.
 * @param {string} text
 */
export function ending(text) {
	return element("span", "ending", element("span", "", text));
}

/**
 * Redraws a part of the page. If that removes the button that has the focus, its namesake gets it,
 * or else the part itself.
 * @param {HTMLElement} part
 * @param {() => void} redraw
 */
export function keepingFocus(part, redraw) {
	const focused = document.activeElement;
	redraw();
	if (focused instanceof HTMLButtonElement && !focused.isConnected) {
		const buttons = [...part.querySelectorAll("button")];
		// A line's name is its function's, an underscore and its number.
		const stem = focused.name.split("_")[0];
		const namesake = buttons.find(({ name }) => name === focused.name) ||
			buttons.find(({ name }) => name.split("_")[0] === stem);
		(namesake || part).focus({ preventScroll: true });
	}
}

/**
 * Copies an element's text, and tells whether it could. Pages on plain http are not given
 * navigator.clipboard, so there it is selected and copied as a user would.
 * @param {HTMLElement} source
 */
export async function copyText(source) {
	try {
		await navigator.clipboard.writeText(source.textContent || "");
		return true;
	} catch (error) {
		/** @type {Selection} */ (getSelection()).selectAllChildren(source);
		return document.execCommand("copy");
	}
}
