import { addWeight } from "./amounts.js";
import { ensure } from "./profile.js";

/** @typedef {{isInverted: boolean, byLine: boolean}} TreeShape */

/**
 * A box of the flame graph. Its children are worked out when they are first asked for, so a large
 * profile costs only as much as is wide enough to be seen.
 */
export class Box {
	/**
	 * @param {TreeShape} shape
	 * @param {Box | null} parent
	 * @param {import("./profile.js").Site | null} site null for the root and for a crowd
	 */
	constructor(shape, parent, site) {
		this.shape = shape;
		this.parent = parent;
		this.site = site;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		/** @type {import("./profile.js").Stack[]} */
		this.stacks = [];
		this.total = { now: 0, base: 0 };
		/** @type {Box[] | null} */
		this.knownChildren = null;
		this.crowdSize = 0;
	}

	/**
	 * One box in place of children that are too narrow to draw. A gap would pass for self time.
	 * @param {Box[]} members
	 */
	crowd(members) {
		const crowd = new Box(this.shape, this, null);
		for (const member of members)
			member.stacks.forEach(stack => crowd.add(stack));
		crowd.knownChildren = [];
		crowd.crowdSize = members.length;
		return crowd;
	}

	/** @param {import("./profile.js").Stack} stack */
	add(stack) {
		this.stacks.push(stack);
		addWeight(this.total, stack);
	}

	/** The weight of the stacks in which this is the innermost frame. */
	self() {
		const self = { now: 0, base: 0 };
		for (const stack of this.stacks) {
			if (this.depth === (this.shape.isInverted ? 1 : stack.sites.length))
				addWeight(self, stack);
		}
		return self;
	}

	/**
	 * The weight of the stacks that have one of these functions in this box's row or below it.
	 * @param {Set<import("./profile.js").Func>} functions
	 */
	weighMatches(functions) {
		const matched = { now: 0, base: 0 };
		const above = Math.max(this.depth - 1, 0);
		for (const stack of this.stacks) {
			const { length } = stack.sites;
			const [start, end] = this.shape.isInverted ? [0, length - above] : [above, length];
			if (stack.sites.some(({ func }, at) => at >= start && at < end && functions.has(func)))
				addWeight(matched, stack);
		}
		return matched;
	}

	/** @returns {Box[]} heaviest first */
	children() {
		if (this.knownChildren)
			return this.knownChildren;
		/** @type {Map<object, Box>} */
		const found = new Map();
		const { isInverted, byLine } = this.shape;
		for (const stack of this.stacks) {
			if (this.depth >= stack.sites.length)
				continue;
			const site = stack.sites[isInverted ? stack.sites.length - 1 - this.depth : this.depth];
			const key = byLine ? site : site.func;
			ensure(found, key, () => new Box(this.shape, this, site)).add(stack);
		}
		this.knownChildren = [...found.values()].sort((left, right) =>
			right.total.now + right.total.base - left.total.now - left.total.base);
		return this.knownChildren;
	}

	/** The boxes from the root to this one. */
	path() {
		/** @type {Box[]} */
		const boxes = [this];
		for (let box = this.parent; box; box = box.parent)
			boxes.push(box);
		return boxes.reverse();
	}

	/**
	 * The box of this tree that is nearest to being what `other` is in its own.
	 * @param {Box} other
	 */
	counterpart(other) {
		/** @type {Box} */
		let box = this;
		if (other.shape.isInverted !== this.shape.isInverted)
			return box;
		for (const { site } of other.path().slice(1)) {
			const children = box.children();
			const next = children.find(child => child.site === site) ||
				children.find(child => child.site && site && child.site.func === site.func);
			if (!next)
				break;
			box = next;
		}
		return box;
	}
}
