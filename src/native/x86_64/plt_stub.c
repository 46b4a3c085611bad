#include "native/symbols/plt_stub.h"

#include "base/cursor.h"

#define STUB_BYTES 16
#define SHORT_STUB_BYTES 8
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOVE_TO_R11D "\x41\xbb"
#define BND_PREFIX "\xf2"
#define JUMP_THROUGH_RIP "\xff\x25"

static bool skip(struct cursor *code, const char *bytes)
{
	struct cursor rest = *code;
	const uint8_t *found = cursor_take(&rest, strlen(bytes));

	if (!found || memcmp(found, bytes, strlen(bytes)) != 0)
		return false;
	*code = rest;
	return true;
}

static bool decode_stub(const struct image *image, uint64_t start, size_t size, uint64_t *slot)
{
	uint8_t bytes[STUB_BYTES] = { 0 };
	struct cursor code = cursor_over(bytes, size);

	if (!image_read(image, start, bytes, size))
		return false;
	skip(&code, ENDBR64);
	if (skip(&code, MOVE_TO_R11D))
		cursor_take(&code, 4);
	skip(&code, BND_PREFIX);
	if (!skip(&code, JUMP_THROUGH_RIP))
		return false;

	int32_t distance = (int32_t)cursor_unsigned(&code, 4);
	*slot = start + code.position + distance;
	return !code.failed;
}

bool plt_stub_slot(const struct image *image, const GElf_Shdr *section, uint64_t address,
		   uint64_t *slot)
{
	size_t size = section->sh_entsize == SHORT_STUB_BYTES ? SHORT_STUB_BYTES : STUB_BYTES;

	return decode_stub(image, address - (address - section->sh_addr) % size, size, slot);
}
