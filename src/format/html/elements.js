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
 * @param {string} text
 * @param {() => void} onClick
 */
export function button(text, onClick) {
	const made = element("button", "", text);
	made.addEventListener("click", onClick);
	return made;
}

/**
 * Adds a labelled menu to the bar of choices.
 * @param {string} title
 * @param {string[][]} options each a value and its text
 * @param {string} chosen
 * @param {(value: string) => void} onChange
 */
export function addMenu(title, options, chosen, onChange) {
	const menu = element("select", "");
	menu.name = title;
	setOptions(menu, options, chosen);
	menu.addEventListener("change", () => onChange(menu.value));
	byId("choices").append(element("label", "", title, menu));
	return menu;
}

/**
 * @param {HTMLSelectElement} menu
 * @param {string[][]} options
 * @param {string} chosen
 */
export function setOptions(menu, options, chosen) {
	menu.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
	menu.value = chosen;
}
