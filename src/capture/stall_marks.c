#include "capture/stall_marks.h"

#include <bpf/bpf.h>

#include "capture.skel.h"

static int stall_map(const struct programs *programs)
{
	return bpf_map__fd(programs_skeleton(programs)->maps.stall_marks);
}
static bool read_one(void *programs, struct stall_entry *entry)
{
	return bpf_map_lookup_elem(stall_map(programs), &entry->key, &entry->mark) == 0;
}

static bool read_all(void *programs, stall_entries *entries)
{
	int map = stall_map(programs);
	struct stall_entry entry = { 0 };

	entries->count = 0;
	for (int i = 0; i < MAX_STALL_MARKS && !bpf_map_get_next_key(map, &entry.key, &entry.key);
	     i++) {
		if (read_one(programs, &entry) && !vector_push(entries, entry))
			return false;
	}
	return true;
}

static void add(void *programs, const struct stall_entry *entry)
{
	bpf_map_update_elem(stall_map(programs), &entry->key, &entry->mark, BPF_NOEXIST);
}

static void forget(void *programs, const struct stall_key *key)
{
	bpf_map_delete_elem(stall_map(programs), key);
}
struct stall_marks stall_marks_of(struct programs *programs)
{
	return (struct stall_marks){ read_all, read_one, add, forget, programs };
}
