#pragma once

/* A transfer copies entries from one profile to another, each on first need and only once. Numbers
 * and ids go in as those of `from` and come out as those of `to`. Like the functions that intern,
 * these leave running out of memory to profile_check(to). */

#include "profile/model.h"

struct transfer {
	struct profile *to;
	const struct profile *from;
	uint32_t *strings;
	uint32_t *mappings;
	uint32_t *functions;
	uint32_t *locations;
	uint32_t *stacks;
	uint32_t *label_sets;
};

MUST_USE struct error *transfer_init(struct transfer *transfer, struct profile *to,
				     const struct profile *from);

/* Accepts a zeroed one. */
void transfer_clear(struct transfer *transfer);

uint32_t transfer_string(struct transfer *transfer, uint32_t number);
uint32_t transfer_mapping(struct transfer *transfer, uint32_t id);
uint32_t transfer_function(struct transfer *transfer, uint32_t id);
uint32_t transfer_location(struct transfer *transfer, uint32_t id);
uint32_t transfer_stack(struct transfer *transfer, uint32_t id);
uint32_t transfer_labels(struct transfer *transfer, uint32_t id);

/* Adds the comments that `to` lacks. */
MUST_USE struct error *transfer_comments(struct transfer *transfer);

/* Gives a blank profile all that is neither a sample nor used by one. */
MUST_USE struct error *transfer_header(struct transfer *transfer);
