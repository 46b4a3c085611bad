// Reading and spelling times in the browser's zone, which need not be the server's. A time is in
// milliseconds since the Unix epoch.

/** @typedef {{since: number, until: number}} Span */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {Record<string, number>} */
const UNITS = { d: DAY, h: HOUR, m: MINUTE, s: SECOND };
const TICK_LENGTHS = [1, 2, 5, 15, 30].map(count => count * SECOND).concat(
	[1, 2, 5, 10, 15, 30].map(count => count * MINUTE), [1, 2, 3, 6, 12, 24].map(n => n * HOUR));
const DATE = /^(\d{4})-(\d\d?)-(\d\d?)(?:t|\s+|$)/;
const CLOCK = /^(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:(z|utc|gmt)|([+-]\d\d):?(\d\d)?)?$/;
const LENGTH = /(\d+(?:\.\d+)?)\s*([dhms])\s*/g;

/** @param {number} number */
function twoDigits(number) {
	return String(number).padStart(2, "0");
}

/** @param {number} time */
export function spellDate(time) {
	const date = new Date(time);
	return [date.getFullYear(), date.getMonth() + 1, date.getDate()].map(twoDigits).join("-");
}

/** @param {number} time */
export function spellClock(time) {
	const date = new Date(time);
	return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":");
}

/** @param {number} time */
export function spellTime(time) {
	return `${spellDate(time)} ${spellClock(time)}`;
}

/**
 * As URLs and commands have it, which means the same in every zone.
 * @param {number} time
 */
export function spellUtc(time) {
	return new Date(time).toISOString().replace(".000", "");
}

/** @param {Span} span */
export function spellSpan({ since, until }) {
	const isOneDay = spellDate(since) === spellDate(until);
	if (until - since < SECOND)
		return `${spellTime(since)}.${String(since % SECOND).padStart(3, "0")}`;
	return `${spellTime(since)} to ${isOneDay ? spellClock(until) : spellTime(until)}`;
}

/**
 * In its two greatest units, as in "2h 30m".
 * @param {number} length
 */
export function spellLength(length) {
	if (length < 10 * SECOND)
		return `${Math.round(length / 10) / 100}s`;
	let left = Math.round(length / SECOND) * SECOND;
	const parts = [];
	for (const [name, size] of Object.entries(UNITS)) {
		if (left >= size || parts.length)
			parts.push(left >= size ? `${Math.floor(left / size)}${name}` : "");
		left %= size;
	}
	return parts.slice(0, 2).join(" ").trim();
}

/** @param {string} text such as "1h30m"; gives NaN for anything else */
function readLength(text) {
	let length = 0;
	const rest = text.replace(LENGTH, (_, count, unit) => {
		length += Number(count) * UNITS[unit];
		return "";
	});
	return rest || !text ? NaN : length;
}

/**
 * NaN for a day or a time of day that there is not, as in the hour that clocks skip.
 * @param {number[]} day the year, the month from 1, and the day
 * @param {RegExpExecArray} clock
 */
function joinTime([year, month, day], [, hours, minutes, seconds = "0", utc, zone, zoneMinutes]) {
	const parts = /** @type {const} */ ([year, month - 1, day, Number(hours), Number(minutes)]);
	const fraction = Math.round(Number(seconds.replace(",", ".")) * SECOND);
	const plain = new Date(Date.UTC(...parts));
	if (plain.getUTCMonth() !== parts[1] || plain.getUTCHours() !== parts[3] || fraction >= MINUTE)
		return NaN;
	if (utc || zone) {
		const east = Math.abs(Number(zone || 0)) * HOUR + Number(zoneMinutes || 0) * MINUTE;
		return plain.getTime() + fraction + (zone && zone[0] === "-" ? east : -east);
	}
	const local = new Date(...parts);
	return local.getHours() === parts[3] ? local.getTime() + fraction : NaN;
}

/**
 * NaN if the text is no time.
 * @param {string} typed
 * @param {number} near a time of day is on the day that brings it nearest to this, and not to come
 * @param {number} start what "+5m" counts from
 */
export function readTime(typed, near, start) {
	const text = typed.trim().toLowerCase().replace("−", "-");
	if (text === "now")
		return Date.now();
	if (/^-| ago$/.test(text))
		return Date.now() - readLength(text.replace(/^-\s*|\s+ago$/g, ""));
	if (text.startsWith("+"))
		return start + readLength(text.slice(1));
	const date = DATE.exec(text);
	const clock = CLOCK.exec(date ? text.slice(date[0].length) || "0:00" : text);
	if (!clock)
		return NaN;
	if (date)
		return joinTime(date.slice(1).map(Number), clock);
	const times = [-2, -1, 0, 1].map(days =>
		joinTime(spellDate(near + days * DAY).split("-").map(Number), clock));
	return [...times.filter(time => time <= Date.now() + MINUTE)
		.sort((left, right) => Math.abs(left - near) - Math.abs(right - near)), NaN][0];
}

/**
 * Round local times within a span, each with its label.
 * @param {Span} span
 * @param {number} most
 * @returns {[number, string][]}
 */
export function timeTicks({ since, until }, most) {
	const least = (until - since) / most;
	const length = TICK_LENGTHS.find(each => each >= least) || Math.ceil(least / DAY) * DAY;
	/** @type {(time: number) => number} */
	const westOf = time => new Date(time).getTimezoneOffset() * MINUTE;
	const west = westOf(since);
	/** @type {[number, string][]} */
	const ticks = [];
	for (let at = Math.ceil((since - west) / length) * length + west; at <= until; at += length) {
		// Past a change of the clocks, ticks that are hours apart move with them.
		const time = length > HOUR ? at - west + westOf(at) : at;
		const clock = spellClock(time);
		ticks.push([time, clock === "00:00:00" ? spellDate(time)
			: length < MINUTE ? clock : clock.slice(0, 5)]);
	}
	return ticks;
}
