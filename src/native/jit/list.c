#include "native/jit/list.h"

#include "base/clock.h"

#define INTERFACE_VERSION 1
#define MAX_WALK_NS (200 * NS_PER_MS)
#define ENTRIES_PER_CLOCK_READ 16

struct raw_descriptor {
	uint32_t version;
	uint32_t latest_action;
	uint64_t latest_entry;
	uint64_t first;
};

struct raw_entry {
	uint64_t next;
	uint64_t previous;
	uint64_t object;
	uint64_t size;
};

static uint64_t first_entry(const struct memory *memory, uint64_t descriptor)
{
	struct raw_descriptor raw;

	return memory_read(memory, descriptor, &raw, sizeof(raw)) &&
			       raw.version == INTERFACE_VERSION
		       ? raw.first
		       : 0;
}

static bool has_time(struct jit_walk *walk)
{
	if (walk->count % ENTRIES_PER_CLOCK_READ)
		return true;

	uint64_t now = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	walk->deadline = walk->deadline ?: now + MAX_WALK_NS;
	return now < walk->deadline;
}

bool jit_walk_next(struct jit_walk *walk, struct jit_entry *entry)
{
	uint64_t address = walk->count ? walk->next : first_entry(walk->memory, walk->descriptor);
	struct raw_entry raw;

	if (!address || address == walk->landmark || !has_time(walk) ||
	    !memory_read(walk->memory, address, &raw, sizeof(raw)))
		return false;
	walk->count++;
	if (powerof2(walk->count))
		walk->landmark = address;
	walk->next = raw.next;
	*entry = (struct jit_entry){ walk->descriptor, address, raw.object, raw.size };
	return true;
}

bool jit_list_is_readable(const struct memory *memory, uint64_t descriptor)
{
	struct raw_descriptor raw;

	return memory_read(memory, descriptor, &raw, sizeof(raw));
}

/* An entry that was taken out may keep its own links, but its neighbour's no longer leads to it. A
 * debugger needs no links backwards, so a compiler may not keep them up. */
bool jit_list_has(const struct memory *memory, const struct jit_entry *entry)
{
	struct jit_walk walk = { .memory = memory, .descriptor = entry->descriptor };
	struct jit_entry other;
	struct raw_entry raw;

	if (!memory_read(memory, entry->address, &raw, sizeof(raw)) ||
	    raw.object != entry->object || raw.size != entry->size)
		return false;
	if (raw.previous && first_entry(memory, entry->descriptor) &&
	    memory_word(memory, raw.previous) == entry->address)
		return true;
	while (jit_walk_next(&walk, &other)) {
		if (other.address == entry->address)
			return true;
	}
	return false;
}
