/* Packed, each name and value ends in a NUL, and an empty name is followed by the pprof file. */

#include "export/shipment.h"

struct error *shipment_pack(const struct shipment *shipment, struct bytes *out)
{
	FILE *stream = open_memstream(&out->data, &out->size);

	if (!stream)
		return error_oom();
	for (size_t i = 0; i < shipment->label_count; i++)
		fprintf(stream, "%s%c%s%c", shipment->labels[i].name, 0, shipment->labels[i].value,
			0);
	fputc(0, stream);
	fwrite(shipment->pprof.data, 1, shipment->pprof.size, stream);
	return bytes_finish(out, stream, NULL);
}

void shipment_unpack(const struct bytes *packed, struct shipment *shipment)
{
	char *next = packed->data;

	for (shipment->label_count = 0; *next; shipment->label_count++) {
		char *value = next + strlen(next) + 1;

		shipment->labels[shipment->label_count] = (struct shipment_label){ next, value };
		next = value + strlen(value) + 1;
	}
	next++;
	shipment->pprof = (struct bytes){ next, packed->size - (size_t)(next - packed->data) };
}

size_t shipment_labels_size(const struct bytes *packed)
{
	struct shipment shipment;

	shipment_unpack(packed, &shipment);
	return packed->size - shipment.pprof.size;
}
