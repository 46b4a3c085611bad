/* Protobuf messages that follow one another merge into one. So each entry is packed as a Profile of
 * its own and compressed at once. */

#include <zlib.h>

#include "base/vector.h"
#include "format/pprof/wire.h"
#include "format/writers.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define CHUNK_SIZE 16384

struct writer {
	FILE *stream;
	z_stream gzip;
	VECTOR(uint8_t) packed;
};

static void compress_packed(struct writer *writer, int flush)
{
	uint8_t chunk[CHUNK_SIZE];

	writer->gzip.next_in = writer->packed.items;
	writer->gzip.avail_in = (uInt)writer->packed.count;
	do {
		writer->gzip.next_out = chunk;
		writer->gzip.avail_out = sizeof(chunk);
		deflate(&writer->gzip, flush);
		fwrite(chunk, 1, sizeof(chunk) - writer->gzip.avail_out, writer->stream);
	} while (writer->gzip.avail_out == 0);
	writer->packed.count = 0;
}

static bool pack_part(void *context, const WireProfile *part)
{
	struct writer *writer = context;
	size_t size = perftools__profiles__profile__get_packed_size(part);

	if (!vector_reserve(&writer->packed, writer->packed.count + size + 1))
		return false;
	writer->packed.count += perftools__profiles__profile__pack(
		part, writer->packed.items + writer->packed.count);
	if (writer->packed.count >= CHUNK_SIZE)
		compress_packed(writer, Z_NO_FLUSH);
	return true;
}

struct error *pprof_write(const struct profile *profile, const struct format_options *options,
			  FILE *stream)
{
	struct writer writer = { .stream = stream };

	(void)options;
	if (deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return error_oom();

	bool is_whole = pprof_export(profile, pack_part, &writer);
	if (is_whole)
		compress_packed(&writer, Z_FINISH);
	deflateEnd(&writer.gzip);
	vector_free(&writer.packed);
	return is_whole ? NULL : error_oom();
}
