// The list of services beside the chart, in which one can be chosen.

import { button, byId, element, keepingFocus } from "../../../format/html/elements.js";
import { visible } from "./question.js";
import { spellLevel } from "./series.js";

/**
 * @param {import("./series.js").Series} series
 * @param {number} level
 * @param {string} title
 */
export function serviceRow({ name, color }, level, title = visible(name)) {
	const label = element("span", "service swatch", title);
	label.style.setProperty("--swatch", `var(${color})`);
	label.title = title;
	return [label, element("span", "value", spellLevel(level))];
}

/**
 * @param {import("./chart.js").Shown} shown
 * @param {(service: string) => void} onChoose
 */
export function showServices({ timeline, service, range }, onChoose) {
	const { view } = timeline;
	const isOfRange = range && range.since < view.until && range.until > view.since;
	const { since, until } = isOfRange ? range : view;
	const [first, last] = [since, until - 1].map(time => timeline.stepAt(time));
	/** @type {(name: string, row: HTMLElement[]) => HTMLElement} */
	const choice = (name, row) => {
		const made = button("", () => onChoose(name === service ? "" : name), `=${name}`);
		made.append(...row);
		made.setAttribute("aria-pressed", String(name === service));
		return element("li", "", made);
	};
	const total = timeline.level(timeline.total, first, last);
	const others = timeline.level(timeline.others, first, last);
	const rows = !timeline.stepCount ? [] : [
		choice("", serviceRow({ ...timeline.total, color: "--text" }, total, "All services")),
		...timeline.ranking(first, last).map(({ series, level }) =>
			choice(series.name, serviceRow(series, level))),
	];
	if (others) {
		rows.push(element("li", "hint",
			element("div", "", ...serviceRow(timeline.others, others, "Smaller ones"))));
	}
	byId("services-title").textContent = rows.length
		? `Mean ${timeline.unit} in the ${isOfRange ? "range" : "chart"}` : "";
	keepingFocus(byId("services"), () => byId("services").replaceChildren(...rows));
}
