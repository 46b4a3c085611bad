#include "python/interpreter/version.h"

#include <ctype.h>
#include <stdio.h>

#include "python/interpreter/debug_offsets.h"

#define MAX_SEARCHED_BYTES (64 << 20)
#define SEARCH_STEP_BYTES 16384
#define MAX_LITERAL_BYTES 16

enum release_level {
	LEVEL_ALPHA = 0xa,
	LEVEL_BETA = 0xb,
	LEVEL_CANDIDATE = 0xc
};

static void decode_hex(uint64_t hex, struct python_version *version)
{
	unsigned level = hex >> 4 & 0xf;

	version->major = (uint8_t)(hex >> 24);
	version->minor = (uint8_t)(hex >> 16);
	version->micro = (uint8_t)(hex >> 8);
	version->is_preview = level == LEVEL_ALPHA || level == LEVEL_BETA;

	int length = snprintf(version->text, sizeof(version->text), "%d.%d.%d", version->major,
			      version->minor, version->micro);
	if (version->is_preview || level == LEVEL_CANDIDATE)
		snprintf(version->text + length, sizeof(version->text) - length, "%s%u",
			 (const char *[]){ "a", "b", "rc" }[level - LEVEL_ALPHA],
			 (unsigned)(hex & 0xf));
}

/* Whether `text` is all that follows "3.8." in a version: "18", "0rc1" or "2+". */
static bool is_micro_version(const char *text)
{
	size_t digits = strspn(text, "0123456789");
	const char *rest = text + digits;
	size_t level = starts_with(rest, "rc") ? 2 : *rest == 'a' || *rest == 'b';

	if (level && isdigit((unsigned char)rest[level]))
		rest += level + 1;
	return digits >= 1 && digits <= 2 && (!*rest || equals(rest, "+"));
}

/* Counts the differing literals that complete `prefix`, up to 2, and keeps the last. The linker
 * may have merged one into the end of another string. */
static int find_literal(const struct image *image, const char *prefix,
			char literal[MAX_LITERAL_BYTES])
{
	char bytes[1 + SEARCH_STEP_BYTES + MAX_LITERAL_BYTES];
	size_t prefix_length = strlen(prefix);
	GElf_Shdr section;
	int count = 0;

	if (!image_section(image, ".rodata", &section))
		return 0;
	for (uint64_t start = 0; start < MIN(section.sh_size, MAX_SEARCHED_BYTES) && count < 2;
	     start += SEARCH_STEP_BYTES) {
		size_t size = MIN(sizeof(bytes), section.sh_size - start);
		char *end = bytes + size;

		if (!image_read(image, section.sh_addr + start, bytes, size))
			break;
		for (char *at = bytes + 1; (at = memmem(at, end - at, prefix, prefix_length));
		     at++) {
			if (isdigit((unsigned char)at[-1]) || at[-1] == '.' ||
			    !memchr(at, '\0', MIN(MAX_LITERAL_BYTES, end - at)) ||
			    !is_micro_version(at + prefix_length) || (count && equals(at, literal)))
				continue;
			memcpy(literal, at, strlen(at) + 1);
			count++;
		}
	}
	return count;
}

/* Before 3.11 no variable holds the version, but each added a function. Newest first. */
static const struct {
	const char *symbol;
	uint8_t major;
	uint8_t minor;
} novelties[] = {
	{ "PyIter_Send", 3, 10 },
	{ "PyCMethod_New", 3, 9 },
	{ "PyCode_NewWithPosOnlyArgs", 3, 8 },
	{ "_PyRuntime", 3, 7 },
	{ "_PyEval_EvalFrameDefault", 3, 6 },
	{ "PyCoro_New", 3, 5 },
	{ "PyMem_RawMalloc", 3, 4 },
	{ "PyUnicode_New", 3, 3 },
	{ "PyBytes_FromString", 3, 0 },
	{ "PyCapsule_New", 2, 7 },
	{ "PyString_FromString", 2, 0 },
};

static void detect_by_symbols(const struct image *image, struct python_version *version)
{
	char prefix[sizeof("255.255.")];
	char literal[MAX_LITERAL_BYTES];
	size_t i = 0;

	while (i < ARRAY_SIZE(novelties) && !image_find_symbol(image, novelties[i].symbol, NULL))
		i++;
	version->major = i < ARRAY_SIZE(novelties) ? novelties[i].major : 3;
	version->minor = i < ARRAY_SIZE(novelties) ? novelties[i].minor : 0;
	if (!version->minor) {
		snprintf(version->text, sizeof(version->text), "%d", version->major);
		return;
	}

	int length = snprintf(prefix, sizeof(prefix), "%d.%d.", version->major, version->minor);
	if (find_literal(image, prefix, literal) == 1) {
		version->micro = (uint8_t)strtoul(literal + length, NULL, 10);
		snprintf(version->text, sizeof(version->text), "%s", literal);
	} else {
		snprintf(version->text, sizeof(version->text), "%.*s", length - 1, prefix);
	}
}

void python_version_detect(const struct image *image, uint64_t runtime,
			   struct python_version *version)
{
	struct python_debug_header header = { 0 };
	struct image_symbol constant;
	uint32_t hex = 0;

	*version = (struct python_version){ 0 };
	if (runtime && python_debug_header_read(image, runtime, &header)) {
		version->is_free_threaded = header.is_free_threaded;
		hex = (uint32_t)header.hex_version;
	}

	/* Should the two ever differ, the newer is the safer guess: it is refused if unknown. */
	uint32_t exported;
	if (image_find_symbol(image, "Py_Version", &constant) &&
	    image_read(image, constant.address, &exported, sizeof(exported)))
		hex = MAX(hex, exported);

	if (hex)
		decode_hex(hex, version);
	else
		detect_by_symbols(image, version);
}
