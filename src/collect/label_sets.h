#pragma once

/* The labels that belong to a single sample, such as its task, as opposed to its thread's. Each
 * distinct set is stored once, so a sample carries only a number, whatever labels there are. */

#include "base/pool.h"
#include "profile/profile.h"

/* 0 is the empty set. */
typedef uint32_t label_set_id;

/* A zeroed one has only the empty set. */
struct label_sets {
	struct pool texts;
	struct pool sets; /* arrays of struct label */
};

/* Replaces `*set` by one that also has this label, whose key it must not have yet. `key` is a
 * constant of profile/labels.h, and `text` is copied. False, and no change, without memory. */
MUST_USE bool label_sets_add(struct label_sets *sets, label_set_id *set, const char *key,
			     const char *text);

/* The labels last until the sets are cleared. */
const struct label *label_sets_get(const struct label_sets *sets, label_set_id set, size_t *count);

void label_sets_clear(struct label_sets *sets);
