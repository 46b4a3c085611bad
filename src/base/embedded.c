#include "base/embedded.h"

#include <libdeflate.h>

#include "base/cursor.h"

void *embedded_unpack(const void *packed, size_t packed_size, size_t *size)
{
	/* A gzip stream ends with the size of its contents. */
	struct cursor end = cursor_over((const char *)packed + packed_size - sizeof(uint32_t),
					sizeof(uint32_t));
	*size = cursor_unsigned(&end, sizeof(uint32_t));

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	AUTO_FREE char *bytes = malloc(*size + 1);
	bool is_unpacked = inflater && bytes &&
			   libdeflate_gzip_decompress(inflater, packed, packed_size, bytes, *size,
						      NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	if (!is_unpacked)
		return NULL;
	bytes[*size] = '\0';
	return TAKE(bytes);
}
