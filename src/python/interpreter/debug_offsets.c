#include "python/interpreter/debug_offsets.h"

static const uint8_t first_minor_version[PY_DEBUG_COUNT] = {
#define X(name, since) since,
	PYTHON_DEBUG_MEMBERS(X)
#undef X
};

bool python_debug_header_read(const struct image *image, uint64_t runtime,
			      struct python_debug_header *header)
{
	return image_read(image, runtime, header, sizeof(*header)) &&
	       memcmp(header->cookie, "xdebugpy", sizeof(header->cookie)) == 0;
}

bool python_debug_offsets_read(const struct image *image, uint64_t runtime,
			       const struct python_version *version,
			       struct python_debug_offsets *offsets)
{
	uint64_t words[PY_DEBUG_COUNT];
	const uint64_t *next = words;

	/* The rest of the runtime follows, so reading too much does no harm. */
	if (!image_read(image, runtime + sizeof(struct python_debug_header), words, sizeof(words)))
		return false;
	for (size_t member = 0; member < PY_DEBUG_COUNT; member++) {
		bool is_present = version->minor >= first_minor_version[member];
		uint64_t value = is_present ? *next++ : 0;

		if (value > UINT32_MAX)
			return false;
		offsets->is_present[member] = is_present;
		offsets->values[member] = (uint32_t)value;
	}
	return true;
}
