#pragma once

/* Joins the pieces in which the plain build of the BPF programs sends a record. */

#include "base/vector.h"

struct partial_record {
	VECTOR(uint8_t) bytes;
};

/* A zeroed one is empty. */
struct pieces {
	VECTOR(struct partial_record) by_slot;
	struct partial_record joined; /* the last that became whole */
};

enum piece_outcome {
	PIECE_KEPT,  /* or dropped, if it does not follow the last one of its slot */
	PIECE_ENDS,  /* the record is whole */
	PIECE_LOSES, /* there is no memory for the record that it begins */
};

/* Takes a RECORD_PIECE. If it ends a record, `*data` and `*size` become those of that record, which
 * lasts as long as the piece and until the next call. */
enum piece_outcome pieces_add(struct pieces *pieces, void **data, size_t *size);

void pieces_clear(struct pieces *pieces);
