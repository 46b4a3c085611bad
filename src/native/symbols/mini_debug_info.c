#include "native/symbols/mini_debug_info.h"

#include <errno.h>
#include <lzma.h>

#include "base/vector.h"

#define MAX_PACKED_BYTES (32 << 20)
#define MAX_UNPACKED_BYTES (128 << 20)
#define MAX_DECODER_BYTES (128 << 20) /* xz -9 needs 65 MiB */
#define STEP_BYTES (1 << 16)

typedef VECTOR(uint8_t) byte_vector;

static bool unpack(const uint8_t *packed, size_t size, byte_vector *unpacked)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);

	stream.next_in = packed;
	stream.avail_in = size;
	while (status == LZMA_OK && unpacked->count < MAX_UNPACKED_BYTES &&
	       vector_reserve(unpacked, unpacked->count + STEP_BYTES)) {
		stream.next_out = unpacked->items + unpacked->count;
		stream.avail_out = STEP_BYTES;
		status = lzma_code(&stream, LZMA_FINISH);
		unpacked->count = stream.total_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

struct error *mini_debug_info_open(const struct image *image, struct image **out)
{
	GElf_Shdr header;
	byte_vector unpacked = { 0 };
	struct error *error;

	if (!image_section(image, ".gnu_debugdata", &header))
		return NULL;

	errno = 0;

	AUTO_FREE uint8_t *packed =
		header.sh_size <= MAX_PACKED_BYTES ? malloc(header.sh_size) : NULL;
	if (packed && image_read_file(image, header.sh_offset, packed, header.sh_size) &&
	    unpack(packed, header.sh_size, &unpacked))
		error = image_from_memory(unpacked.items, unpacked.count, ".gnu_debugdata", out);
	else if (errno == ENOMEM)
		error = error_oom();
	else
		error = error_new(ENOEXEC, NULL, ".gnu_debugdata is damaged or too large");
	vector_free(&unpacked);
	return error ? error_wrap(error, "%s", image_path(image)) : NULL;
}
