#include "process/core/decoder.h"

#define ZLIB_CONST
/* This shows the function that takes an allocator. */
#define ZSTD_STATIC_LINKING_ONLY
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "process/core/lz4_frames.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

static void keep(void *arena, void *address)
{
	(void)arena;
	(void)address;
}

static void *take(void *arena, size_t size)
{
	return arena_take(arena, size);
}

static void *start_zstd(struct arena *arena)
{
	ZSTD_DStream *stream = ZSTD_createDStream_advanced((ZSTD_customMem){ take, keep, arena });

	/* The arena sets the limit, so that a large window is not taken for damage. */
	if (stream)
		ZSTD_DCtx_setParameter(stream, ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
	return stream;
}

static bool step_zstd(void *state, struct cursor *input, struct decoder_output *output)
{
	ZSTD_inBuffer from = { input->bytes, input->size, input->position };
	ZSTD_outBuffer to = { output->bytes, output->size, output->position };
	size_t result = ZSTD_decompressStream(state, &to, &from);

	input->position = from.pos;
	output->position = to.pos;
	return !ZSTD_isError(result);
}

struct xz_state {
	lzma_stream stream;
	lzma_allocator allocator;
};

static void *take_for_xz(void *arena, size_t count, size_t size)
{
	return arena_take(arena, count * size);
}

static void *start_xz(struct arena *arena)
{
	struct xz_state *xz = arena_take(arena, sizeof(*xz));

	if (!xz)
		return NULL;
	*xz = (struct xz_state){ .stream.allocator = &xz->allocator,
				 .allocator = { take_for_xz, keep, arena } };
	return lzma_stream_decoder(&xz->stream, UINT64_MAX, LZMA_CONCATENATED) == LZMA_OK ? xz
											  : NULL;
}

static bool step_xz(void *state, struct cursor *input, struct decoder_output *output)
{
	lzma_stream *stream = &((struct xz_state *)state)->stream;

	stream->next_in = input->bytes + input->position;
	stream->avail_in = input->size - input->position;
	stream->next_out = output->bytes + output->position;
	stream->avail_out = output->size - output->position;

	lzma_ret result = lzma_code(stream, LZMA_RUN);
	input->position = input->size - stream->avail_in;
	output->position = output->size - stream->avail_out;
	return result == LZMA_OK || result == LZMA_BUF_ERROR;
}

static void *take_for_gzip(void *arena, unsigned int count, unsigned int size)
{
	return arena_take(arena, (size_t)count * size);
}

static void *start_gzip(struct arena *arena)
{
	z_stream *stream = arena_take(arena, sizeof(*stream));

	if (!stream)
		return NULL;
	*stream = (z_stream){ .zalloc = take_for_gzip, .zfree = keep, .opaque = arena };
	return inflateInit2(stream, GZIP_WINDOW_BITS) == Z_OK ? stream : NULL;
}

static bool step_gzip(void *state, struct cursor *input, struct decoder_output *output)
{
	z_stream *stream = state;

	stream->next_in = input->bytes + input->position;
	stream->avail_in = (uInt)(input->size - input->position);
	stream->next_out = output->bytes + output->position;
	stream->avail_out = (uInt)(output->size - output->position);

	int result = inflate(stream, Z_NO_FLUSH);
	input->position = input->size - stream->avail_in;
	output->position = output->size - stream->avail_out;
	/* Another member may follow. */
	if (result == Z_STREAM_END)
		result = inflateReset(stream);
	return result == Z_OK || result == Z_BUF_ERROR;
}

const struct decoder *decoder_for(const char head[DECODER_MAGIC_BYTES])
{
	static const struct decoder decoders[] = {
		{ "zstd", "\x28\xb5\x2f\xfd", start_zstd, step_zstd },
		{ "zstd", "\x50\x2a\x4d\x18", start_zstd, step_zstd }, /* as pzstd begins */
		{ "lz4", "\x04\x22\x4d\x18", lz4_frames_start, lz4_frames_step },
		{ "xz", "\3757zX", start_xz, step_xz },
		{ "gzip", "\x1f\x8b\x08", start_gzip, step_gzip },
	};

	for (size_t i = 0; i < ARRAY_SIZE(decoders); i++) {
		if (memcmp(head, decoders[i].magic, strlen(decoders[i].magic)) == 0)
			return &decoders[i];
	}
	return NULL;
}
