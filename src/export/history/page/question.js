// What the page's state asks of the server, as a URL and as a command.

import { spellUtc } from "./times.js";

/** @typedef {import("../../../format/html/store.js").State} State */
/** @typedef {import("../../../format/html/store.js").Field} Field */
/** @typedef {import("./times.js").Span} Span */
/** @typedef {"" | "base-"} Side what the names of its two fields begin with */

export const CONJUNCTION = " and ";
const UTC_TIME = /^[2-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/;
// Control characters, and those that change the direction of text.
const UNSEEN = /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

export function historyFields() {
	/** @type {(accepts: (value: string) => boolean) => Field} */
	const field = accepts => ({ initial: "", accepts });
	const time = field(value => UTC_TIME.test(value) && Date.parse(value) > 0);
	const text = field(() => true);
	return new Map(Object.entries({
		last: field(value => /^[1-9]\d{0,2}[mhd]$/.test(value)),
		"view-since": time,
		"view-until": time,
		since: time,
		until: time,
		"base-since": time,
		"base-until": time,
		service: text,
		where: text,
		"group-by": text,
		graph: text,
	}));
}

/**
 * @param {State} state
 * @param {Side | "view-"} prefix
 * @returns {Span | null}
 */
export function spanIn(state, prefix) {
	const since = Date.parse(state[`${prefix}since`]);
	const until = Date.parse(state[`${prefix}until`]);
	return since < until ? { since, until } : null;
}

/**
 * @param {Side | "view-"} prefix
 * @param {Span | null} span
 * @returns {State}
 */
export function spanFields(prefix, span) {
	return {
		[`${prefix}since`]: span ? spellUtc(span.since) : "",
		[`${prefix}until`]: span ? spellUtc(span.until) : "",
	};
}

/**
 * A name with escapes for the characters that would not show, or would disturb others.
 * @param {string} name
 */
export function visible(name) {
	return name.replace(UNSEEN, found => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * A condition loses the blanks and quotes around its value, so an odd name goes as an expression.
 * @param {string} key
 * @param {string} name
 */
function conditionFor(key, name) {
	if (/^[\w(<[.][ -~]*$/.test(name) && !name.endsWith(" "))
		return `${key}=${name}`;
	const spelled = [...new TextEncoder().encode(name)].map(byte => {
		const letter = String.fromCharCode(byte);
		return /\w/.test(letter) ? letter : `\\x${byte.toString(16).padStart(2, "0")}`;
	});
	return `${key}~^${spelled.join("")}\\z`;
}

/**
 * The parameters of the selection's request, which are also the flags of `convert`.
 * @param {State} state
 * @param {Span} range
 * @param {string} serviceKey
 */
export function parametersOf(state, range, serviceKey) {
	const conditions = state.where.split(CONJUNCTION).map(condition => condition.trim());
	return [
		...Object.entries(spanFields("", range)),
		...Object.entries(spanFields("base-", spanIn(state, "base-"))),
		["where", state.service && conditionFor(serviceKey, state.service)],
		...conditions.map(condition => ["where", condition]),
		["group-by", state["group-by"].trim()],
	].filter(([, value]) => value);
}

/**
 * fetch() refuses a URL with a password in it, which one that is relative to the page's may have.
 * @param {string} path
 * @param {string[][]} parameters
 */
export function urlOf(path, parameters) {
	const url = new URL(path, location.origin + location.pathname);
	url.search = String(new URLSearchParams(parameters)).replace(/%3A/g, ":");
	return url.href;
}

/**
 * A word as a shell must be given it. A target chooses its service's name, and a link the rest.
 * @param {string} word
 */
function quoted(word) {
	if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word))
		return word;
	return visible(word) === word ? `'${word.replace(/'/g, "'\\''")}'`
		: `$'${visible(word.replace(/[\\']/g, "\\$&"))}'`;
}

/**
 * @param {string} directory
 * @param {string[][]} parameters
 */
export function commandOf(directory, parameters) {
	const flags = parameters.flatMap(([name, value]) => [`--${name}`, value]);
	return ["stacktap", "convert", directory, ...flags, "-o", "range.html"].map(quoted).join(" ");
}
