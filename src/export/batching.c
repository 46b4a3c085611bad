#include "export/batching.h"

#include "base/clock.h"
#include "export/shipment.h"

/* A request that times out is sent again, so requests are sized to be answered well before that.
 * Some receivers wait half a second for each series in turn, which the first size allows for. */
#define WANTED_NS (4 * NS_PER_SECOND)
#define FIRST_COUNT 8
#define MAX_GROWTH 8

/* A refused batch is divided by this, so three intervals find one series among 256. */
#define SUSPECT_GROUPS 8
#define MAX_SUSPECTS 1024

struct suspect {
	size_t max_count;
	bool was_refused_alone;
	uint64_t deliveries; /* of the batching, when that first happened */
};

static struct suspect *find_suspect(const struct batching *batching, const struct parcel *parcel)
{
	return table_find(&batching->suspects, parcel->bytes.data,
			  shipment_labels_size(&parcel->bytes));
}

size_t batching_limit(const struct batching *batching, const struct parcel *parcel)
{
	const struct suspect *suspect = find_suspect(batching, parcel);

	return MIN(batching->max_count ?: FIRST_COUNT, suspect ? suspect->max_count : MAX_BATCH);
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

/* NULL without memory. */
static struct suspect *add_suspect(struct batching *batching, const struct parcel *parcel,
				   size_t max_count)
{
	struct table *suspects = &batching->suspects;

	if (table_count(suspects) == MAX_SUSPECTS)
		table_remove(suspects, table_first(suspects));

	struct suspect *suspect =
		table_ensure(suspects, parcel->bytes.data, shipment_labels_size(&parcel->bytes),
			     sizeof(*suspect));
	if (suspect)
		suspect->max_count = max_count;
	return suspect;
}

void batching_note_delivery(struct batching *batching, const struct batch *batch,
			    uint64_t elapsed_ns)
{
	size_t fitting =
		MIN(batch->count * WANTED_NS / (elapsed_ns + 1), batch->count * MAX_GROWTH);

	if (elapsed_ns > WANTED_NS)
		batching->max_count = fitting ?: 1;
	else
		batching->max_count = MAX(batching->max_count ?: FIRST_COUNT, fitting);

	batching->deliveries++;
	for (size_t i = 0; i < batch->count; i++) {
		struct suspect *suspect = find_suspect(batching, batch->parcels[i]);

		if (suspect)
			table_remove(&batching->suspects, suspect);
	}
}

static bool note_lone_refusal(struct batching *batching, const struct parcel *parcel)
{
	struct suspect *suspect = add_suspect(batching, parcel, 1);

	if (!suspect)
		return false;
	if (!suspect->was_refused_alone)
		suspect->deliveries = batching->deliveries;
	suspect->was_refused_alone = true;
	return suspect->deliveries < batching->deliveries;
}

bool batching_note_refusal(struct batching *batching, const struct batch *batch,
			   const char *complaint)
{
	size_t group = (batch->count - 1) / SUSPECT_GROUPS + 1;

	if (batch->count == 1)
		return note_lone_refusal(batching, batch->parcels[0]);
	/* A reply tells only of the first failure, so the others are not cleared by it. */
	for (size_t i = 0; i < batch->count; i++)
		add_suspect(batching, batch->parcels[i],
			    is_named(batch->parcels[i], complaint) ? 1 : group);
	return false;
}

void batching_note_setback(struct batching *batching)
{
	batching->max_count = 1;
}

void batching_clear(struct batching *batching)
{
	table_clear(&batching->suspects);
}
