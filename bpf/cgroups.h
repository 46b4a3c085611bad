#pragma once

/* The cgroup helpers tell where a task is in the cgroup v2 tree, and keep the names on the way
 * there. */

#include "bpf/kernel.h"

/* Kept here since a short-lived container's cgroup may be gone before its samples are read. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, __u64);
	__type(value, struct cgroup_names);
} cgroup_names SEC(".maps");

const struct cgroup_names no_cgroup_names = {};

static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

/* NULL for the root. */
static __always_inline struct cgroup *cgroup_parent(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

static __always_inline bool cgroup_is_under(struct cgroup *cgroup, __u64 ancestor)
{
	for (int level = 0; cgroup && level < MAX_CGROUP_DEPTH; level++) {
		if (BPF_CORE_READ(cgroup, kn, id) == ancestor)
			return true;
		cgroup = cgroup_parent(cgroup);
	}
	return false;
}

struct cgroup_naming {
	struct cgroup *cgroup;
	struct cgroup_names *names;
};

static long add_cgroup_name(__u32 level, struct cgroup_naming *naming)
{
	struct cgroup_names *names = naming->names;
	__u64 size = names->size;
	__u64 place = level;

	PY_PIN(size);
	PY_PIN(place);
	if (!naming->cgroup || size > sizeof(names->text) - CGROUP_NAME_BYTES)
		return 1;

	struct cgroup *cgroup = naming->cgroup;
	long added = bpf_probe_read_kernel_str(names->text + size, CGROUP_NAME_BYTES,
					       BPF_CORE_READ(cgroup, kn, name));
	if (added <= 0)
		return 1;
	names->size = size + added;
	names->owners[place % MAX_NAMED_CGROUP_LEVELS] =
		BPF_CORE_READ(cgroup, kn, iattr, ia_uid.val);
	naming->cgroup = cgroup_parent(cgroup);
	return 0;
}

__noinline int keep_cgroup_names(__u64 id, __u64 cgroup)
{
	if (bpf_map_lookup_elem(&cgroup_names, &id) ||
	    bpf_map_update_elem(&cgroup_names, &id, &no_cgroup_names, BPF_NOEXIST))
		return 0;

	struct cgroup_naming naming = { (struct cgroup *)cgroup,
					bpf_map_lookup_elem(&cgroup_names, &id) };
	if (!naming.names)
		return 0;
	REPEAT(MAX_NAMED_CGROUP_LEVELS, add_cgroup_name, &naming);
	naming.names->is_complete = true;
	return 0;
}

/* Gives `id`, that of the task's cgroup, whose names user space can then look up. */
static __always_inline __u64 note_cgroup(struct member *member, struct task_struct *task, __u64 id)
{
	if (member->named_cgroup != id) {
		member->named_cgroup = id;
		keep_cgroup_names(id, (__u64)cgroup_of(task));
	}
	return id;
}
