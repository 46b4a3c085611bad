// The tree behind the flame graph. A zoom is a list of steps from its root: each the key of a
// function or of a site, and perhaps last a range of children such as "40-900".

import { addWeight } from "./amounts.js";
import { ensure } from "./caches.js";
import { functionByKey } from "./profile.js";
import { sumWeights } from "./sums.js";

/** @typedef {import("./profile.js").Func} Func */
/** @typedef {import("./profile.js").Site} Site */
/** @typedef {import("./sums.js").Stack} Stack */
/**
 * @typedef {object} TreeShape
 * @property {boolean} isInverted
 * @property {boolean} byLine
 * @property {(weight: import("./amounts.js").Weight) => number} breadth
 */

export const RANGE_STEP = /^(\d+)-(\d+)$/;

/**
 * A box of the flame graph. Its children are worked out when they are first asked for, so a large
 * profile costs only as much as is wide enough to be seen.
 */
export class Box {
	/**
	 * @param {TreeShape} shape
	 * @param {Box | null} parent
	 * @param {Site | null} site null for the root and for a crowd
	 * @param {boolean} isLine whether it is that site alone, not its whole function
	 */
	constructor(shape, parent, site, isLine = false) {
		this.shape = shape;
		this.parent = parent;
		this.site = site;
		this.isLine = isLine;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		/** @type {Stack[]} */
		this.stacks = [];
		this.total = { now: 0, base: 0 };
		/** @type {Box[] | null} */
		this.knownChildren = null;
		/** @type {number[] | null} for a crowd, which of its parent's children it holds */
		this.range = null;
	}

	/** @param {Stack} stack */
	add(stack) {
		this.stacks.push(stack);
		addWeight(this.total, stack);
	}

	/**
	 * @param {Stack} stack
	 * @param {number} depth
	 * @returns {Site | undefined}
	 */
	siteAt({ sites }, depth) {
		return sites[this.shape.isInverted ? sites.length - depth : depth - 1];
	}

	/** Whether it is a whole function among lines. Its children are its lines, in its own row. */
	isSplit() {
		return this.shape.byLine && this.site !== null && !this.isLine;
	}

	/** @returns {Box[]} the broadest first, and none without breadth */
	children() {
		if (this.knownChildren)
			return this.knownChildren;
		/** @type {Map<object, Box>} */
		const found = new Map();
		const { byLine, breadth } = this.shape;
		const parent = this.isSplit() && this.parent || this;
		for (const stack of this.stacks) {
			const site = this.siteAt(stack, parent.depth + 1);
			if (site) {
				ensure(found, byLine ? site : site.func,
					() => new Box(this.shape, parent, site, byLine)).add(stack);
			}
		}
		this.knownChildren = [...found.values()].filter(box => breadth(box.total) > 0)
			.sort((left, right) => breadth(right.total) - breadth(left.total));
		return this.knownChildren;
	}

	/**
	 * One box in place of children that are too narrow to draw. A gap would pass for self time.
	 * @param {number} start
	 * @param {number} end
	 */
	crowd(start, end) {
		const members = this.children().slice(start, end);
		const crowd = new Box(this.shape, this.range ? this.parent : this, null);
		const first = start + (this.range ? this.range[0] : 0);
		for (const member of members)
			member.stacks.forEach(stack => crowd.add(stack));
		crowd.knownChildren = members;
		crowd.range = [first, first + members.length];
		crowd.depth = members[0].depth;
		return crowd;
	}

	/** The weight of the stacks in which this is the innermost frame. */
	self() {
		return sumWeights(this.stacks.filter(({ sites }) =>
			this.depth === (this.shape.isInverted ? 1 : sites.length)));
	}

	/**
	 * The weight of its stacks that have a marked site in its row, or for a crowd also below.
	 * @param {Uint8Array} marked
	 */
	weighMarked(marked) {
		return sumWeights(this.stacks.filter(stack => {
			const last = this.range ? stack.sites.length : this.depth;
			for (let depth = this.depth; depth <= last; depth++) {
				if (marked[/** @type {Site} */ (this.siteAt(stack, depth)).id])
					return true;
			}
			return false;
		}));
	}

	/** The boxes from the root to this one. */
	path() {
		/** @type {Box[]} */
		const boxes = [this];
		for (let box = this.parent; box; box = box.parent)
			boxes.push(box);
		return boxes.reverse();
	}

	/** The zoom that leads here. */
	steps() {
		return this.path().slice(1).map(({ site, isLine, range }) =>
			site ? (isLine ? site : site.func).key : (range || []).join("-"));
	}

	/**
	 * @param {import("./profile.js").Profile} profile
	 * @param {string} step
	 * @returns {Box | null}
	 */
	take(profile, step) {
		const [start, end] = (RANGE_STEP.exec(step) || []).slice(1).map(Number);
		if (start < end)
			return start < this.children().length ? this.crowd(start, end) : null;
		const func = functionByKey(profile, step);
		const isLine = this.shape.byLine && func !== profile.byKey.get(step);
		let box = null;
		for (const stack of this.stacks) {
			const site = this.siteAt(stack, this.depth + 1);
			if (site && (isLine ? site.key === step : site.func === func)) {
				box = box || new Box(this.shape, this, site, isLine);
				box.add(stack);
			}
		}
		return box && this.shape.breadth(box.total) > 0 ? box : null;
	}

	/**
	 * Follows a zoom from the root, as far as this tree has it.
	 * @param {import("./profile.js").Profile} profile
	 * @param {string[]} steps
	 */
	follow(profile, steps) {
		/** @type {Box} */
		let box = this;
		for (const step of steps) {
			const next = box.range ? null : box.take(profile, step);
			if (!next)
				break;
			box = next;
		}
		return box;
	}
}

/**
 * @param {Stack[]} stacks
 * @param {TreeShape} shape
 */
export function plant(stacks, shape) {
	const root = new Box(shape, null, null);
	stacks.forEach(stack => root.add(stack));
	return root;
}

/**
 * The zoom that takes the broadest way to a function. It is empty if there is none.
 * @param {Stack[]} stacks
 * @param {TreeShape} shape
 * @param {Func} func
 */
export function stepsTo(stacks, shape, func) {
	let box = plant(stacks.filter(({ sites }) => sites.some(site => site.func === func)),
		{ ...shape, byLine: false });
	while (box.children().length && !(box.site && box.site.func === func))
		box = box.children()[0];
	return box.steps();
}
