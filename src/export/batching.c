#include "export/batching.h"

#include "base/clock.h"
#include "export/shipment.h"

/* A request that times out is sent again, so requests are sized to be answered well before that.
 * Some receivers wait half a second for each series in turn, which the first size allows for. */
#define WANTED_NS (4 * NS_PER_SECOND)
#define FIRST_COUNT 8
#define MAX_GROWTH 8

/* MAX_SUSPECTS if the parcel's series is none of them. */
static size_t find_suspect(const struct batching *batching, const struct parcel *parcel)
{
	for (size_t i = 0; i < MAX_SUSPECTS; i++) {
		const struct bytes *labels = &batching->suspects[i];

		if (labels->data && labels->size <= parcel->bytes.size &&
		    memcmp(labels->data, parcel->bytes.data, labels->size) == 0)
			return i;
	}
	return MAX_SUSPECTS;
}

static bool is_suspect(const struct batching *batching, const struct parcel *parcel)
{
	return find_suspect(batching, parcel) < MAX_SUSPECTS;
}

bool batching_admits(const struct batching *batching, const struct batch *batch,
		     const struct parcel *next)
{
	return batch->count < (batching->max_count ?: FIRST_COUNT) &&
	       !is_suspect(batching, batch->parcels[0]) && !is_suspect(batching, next);
}

/* Pyroscope lists the labels of a series that it refuses, with each value in quotes. */
static bool is_named(const struct parcel *parcel, const char *complaint)
{
	struct shipment shipment;

	shipment_unpack(&parcel->bytes, &shipment);
	for (size_t i = 0; i < shipment.label_count; i++) {
		char *quoted;

		if (asprintf(&quoted, "=\"%s\"", shipment.labels[i].value) < 0)
			return false;

		bool is_there = strstr(complaint, quoted);
		free(quoted);
		if (!is_there)
			return false;
	}
	return true;
}

static void add_suspect(struct batching *batching, const struct parcel *parcel)
{
	struct bytes *labels = &batching->suspects[batching->next_suspect++ % MAX_SUSPECTS];

	free(labels->data);
	labels->size = shipment_labels_size(&parcel->bytes);
	labels->data = malloc(labels->size);
	if (labels->data)
		memcpy(labels->data, parcel->bytes.data, labels->size);
}

void batching_note_answer(struct batching *batching, const struct batch *batch, uint64_t elapsed_ns,
			  const char *complaint)
{
	size_t fitting =
		MIN(batch->count * WANTED_NS / (elapsed_ns + 1), batch->count * MAX_GROWTH);

	if (elapsed_ns > WANTED_NS)
		batching->max_count = fitting ?: 1;
	else
		batching->max_count = MAX(batching->max_count ?: FIRST_COUNT, fitting);

	for (size_t i = 0; i < batch->count; i++) {
		size_t place = find_suspect(batching, batch->parcels[i]);

		if (!complaint && place < MAX_SUSPECTS)
			free(TAKE(batching->suspects[place].data));
		else if (complaint && place == MAX_SUSPECTS &&
			 is_named(batch->parcels[i], complaint))
			add_suspect(batching, batch->parcels[i]);
	}
}

void batching_note_setback(struct batching *batching)
{
	batching->max_count = 1;
}

void batching_clear(struct batching *batching)
{
	for (size_t i = 0; i < MAX_SUSPECTS; i++)
		free(batching->suspects[i].data);
}
