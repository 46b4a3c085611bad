#include "runtime/hotspot/scopes.h"

#include "runtime/hotspot/numbers.h"

/* A scope is the place of its caller's, a method's number from 1, and its bytecode's index plus 1.
 */
static bool decode(const struct code_blob *blob, const struct vm *vm, uint32_t scope,
		   struct scope_chain *chain)
{
	for (chain->count = 0; scope;) {
		struct cursor cursor = cursor_over(blob->scopes.items, blob->scopes.count);

		cursor_take(&cursor, scope);

		uint32_t caller = vm_next_number(&cursor, vm->version);
		uint32_t number = vm_next_number(&cursor, vm->version);
		uint32_t index = vm_next_number(&cursor, vm->version);
		if (cursor.failed || caller >= scope || !number || number > blob->metadata.count ||
		    index > UINT16_MAX + 1U || chain->count == MAX_SCOPES)
			return false;
		chain->calls[chain->count++] =
			(struct call_scope){ blob->metadata.items[number - 1], (int32_t)index - 1 };
		scope = caller;
	}
	return chain->count && chain->calls[chain->count - 1].method == blob->method;
}

static size_t count_before(const struct code_blob *blob, uint32_t offset)
{
	return vector_count_while(point, &blob->points, point->offset < offset);
}

bool scopes_at_point(const struct code_blob *blob, const struct vm *vm, uint32_t offset,
		     struct scope_chain *chain)
{
	size_t index = count_before(blob, offset);

	if (index == blob->points.count)
		return false;

	const struct code_point *point = &blob->points.items[index];
	return point->offset == offset && !point->is_borrowed &&
	       decode(blob, vm, point->scope, chain);
}

struct neighbours {
	size_t before; /* these are indexes of points; SIZE_MAX for none */
	size_t after;
};

/* The poll that ends a loop is the loop's own. A call or a trap may be of any method in it. */
static bool is_poll(const struct code_blob *blob, const struct code_point *point)
{
	return !point->is_borrowed && !swept_is_return(&blob->swept, point->offset);
}

/* The nearest on each side of the place before the point `next`. */
static struct neighbours find_polls(const struct code_blob *blob, size_t next)
{
	size_t end = next;

	while (end && !is_poll(blob, &blob->points.items[end - 1]))
		end--;
	while (next < blob->points.count && !is_poll(blob, &blob->points.items[next]))
		next++;
	return (struct neighbours){ end - 1, next < blob->points.count ? next : SIZE_MAX };
}

/* In a loop that has a poll, its last point comes before its first. */
static struct neighbours find_neighbours(const struct code_blob *blob, uint32_t offset)
{
	size_t next = count_before(blob, offset + 1);
	struct neighbours found = { next - 1, next < blob->points.count ? next : SIZE_MAX };
	uint32_t shortest = UINT32_MAX;
	struct neighbours polls = { 0 };
	bool knows_polls = false;

	vector_for_each(loop, &blob->swept.loops) {
		if (offset < loop->to || offset > loop->from || loop->from - loop->to >= shortest)
			continue;

		size_t first = count_before(blob, loop->to);
		size_t end = count_before(blob, loop->from + 1);
		if (!knows_polls)
			polls = find_polls(blob, next);
		knows_polls = true;
		if ((polls.before == SIZE_MAX || polls.before < first) && polls.after >= end)
			continue;
		shortest = loop->from - loop->to;
		found = (struct neighbours){ next > first ? next - 1 : end - 1,
					     next < end ? next : first };
	}
	return found;
}

static bool decode_point(const struct code_blob *blob, const struct vm *vm, size_t index,
			 struct scope_chain *chain)
{
	return index != SIZE_MAX && decode(blob, vm, blob->points.items[index].scope, chain);
}

static void keep_outer(struct scope_chain *chain, size_t count)
{
	memmove(chain->calls, chain->calls + chain->count - count, count * sizeof(*chain->calls));
	chain->count = count;
}

/* Two calls are one if they are of one method, and were made from one place. */
static size_t count_common(const struct scope_chain *left, const struct scope_chain *right)
{
	size_t count = 1;

	while (count < MIN(left->count, right->count)) {
		const struct call_scope *a = &left->calls[left->count - count];
		const struct call_scope *b = &right->calls[right->count - count];

		if (a->index != b->index || a[-1].method != b[-1].method)
			break;
		count++;
	}
	return count;
}

void scopes_between_points(const struct code_blob *blob, const struct vm *vm, uint32_t offset,
			   struct scope_chain *chain)
{
	struct neighbours points = find_neighbours(blob, offset);
	bool is_in_body = offset >= blob->body && offset < blob->stubs;
	size_t next = count_before(blob, offset + 1);
	struct scope_chain before;

	/* There, each point stands for all the code since the one before. */
	while (vm->has_dense_points && next < blob->points.count &&
	       blob->points.items[next].is_borrowed)
		next++;
	if (is_in_body && vm->has_dense_points && next < blob->points.count &&
	    decode_point(blob, vm, next, chain))
		return;
	if (is_in_body && decode_point(blob, vm, points.after, chain)) {
		keep_outer(chain, decode_point(blob, vm, points.before, &before)
					  ? count_common(chain, &before)
					  : 1);
	} else if (is_in_body && decode_point(blob, vm, points.before, chain)) {
		keep_outer(chain, 1);
	} else {
		chain->calls[0] =
			(struct call_scope){ blob->method, offset < blob->stubs ? INDEX_AT_ENTRY
										: INDEX_UNKNOWN };
		chain->count = 1;
	}
}
