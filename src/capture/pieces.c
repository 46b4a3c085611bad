#include "capture/pieces.h"

#include "bpf/records.h"

static struct partial_record *partial_of(struct pieces *pieces, uint32_t slot)
{
	while (pieces->by_slot.count <= slot) {
		if (!vector_push(&pieces->by_slot, (struct partial_record){ 0 }))
			return NULL;
	}
	return &pieces->by_slot.items[slot];
}

enum piece_outcome pieces_add(struct pieces *pieces, void **data, size_t *size)
{
	struct piece_record *piece = *data;
	size_t added = *size - sizeof(*piece);

	if (added == piece->whole_size) {
		*data = piece + 1;
		*size = added;
		return PIECE_ENDS;
	}

	struct partial_record *partial = partial_of(pieces, piece->slot);
	if (piece->offset == 0) {
		if (partial)
			partial->bytes.count = 0;
		if (!partial || !vector_reserve(&partial->bytes, piece->whole_size))
			return PIECE_LOSES;
	}
	if (!partial || partial->bytes.count != piece->offset ||
	    !vector_append(&partial->bytes, (const uint8_t *)(piece + 1), added) ||
	    partial->bytes.count != piece->whole_size)
		return PIECE_KEPT;

	/* Each slot would otherwise keep the room of its largest record. */
	vector_free(&pieces->joined.bytes);
	pieces->joined = *partial;
	*partial = (struct partial_record){ 0 };
	*data = pieces->joined.bytes.items;
	*size = pieces->joined.bytes.count;
	return PIECE_ENDS;
}

void pieces_clear(struct pieces *pieces)
{
	vector_for_each(partial, &pieces->by_slot)
		vector_free(&partial->bytes);
	vector_free(&pieces->by_slot);
	vector_free(&pieces->joined.bytes);
}
