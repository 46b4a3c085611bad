#include "format/foreign/unread.h"

#include <errno.h>

#define BYTES(text) text, sizeof(text) - 1

#define LEGACY "a profile in one of pprof's legacy formats"
#define LEGACY_CURE "convert it with 'go tool pprof -proto -output NEW PROGRAM FILE'"
#define PSTATS "a pstats file, which has no stacks"
#define PICTURE_CURE "give the profile that it was drawn from; py-spy writes one with '-f raw'"
#define SAMPLING_CURE "record with 'python3.15 -m profiling.sampling run --collapsed'"

static const struct kind {
	const char *start;
	size_t length;
	const char *on_first_line; /* what else it must have, or NULL */
	const char *name;
	const char *cure;
} kinds[] = {
	/* gperftools' CPU profile starts with the words 0, 3 and 0, of 64 or 32 bits. */
	{ BYTES("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), NULL, LEGACY, LEGACY_CURE },
	{ BYTES("\0\0\0\0\3\0\0\0\0\0\0\0"), NULL, LEGACY, LEGACY_CURE },
	{ BYTES("heap profile: "), NULL, LEGACY, LEGACY_CURE },
	{ BYTES("--- "), "contention", LEGACY, LEGACY_CURE },
	{ BYTES("--- mutex:"), NULL, LEGACY, LEGACY_CURE },
	{ BYTES("--- threadz "), NULL, LEGACY, LEGACY_CURE },
	{ BYTES("--- heapz "), NULL, LEGACY, LEGACY_CURE },
	{ BYTES(""), " profile: total ", LEGACY, LEGACY_CURE },
	{ BYTES("PERFILE2"), NULL, "perf's own data",
	  "pipe 'perf script -i FILE' into 'stacktap convert -'" },
	{ BYTES("MOJ"), "austin", "in Austin's binary format, MOJO",
	  "record without '--binary', or convert it with 'mojo2austin FILE NEW'" },
	{ BYTES("HCAT\1\0"), NULL, "in the binary format of Python's profiling.sampling",
	  "convert it with 'python -m profiling.sampling replay --collapsed -o NEW FILE'" },
	{ BYTES("{\"type\":\"meta\""), NULL, "the JSON lines of Python's profiling.sampling",
	  SAMPLING_CURE },
	{ BYTES("{\"meta\":"), "\"interval\"", "a Gecko profile, for the Firefox Profiler",
	  "if it is Python's, " SAMPLING_CURE },
	/* marshal's dict, with a tuple of three as its first key. Each may have a flag. */
	{ BYTES("\x7b\x29\3"), NULL, PSTATS, SAMPLING_CURE },
	{ BYTES("\x7b\xa9\3"), NULL, PSTATS, SAMPLING_CURE },
	{ BYTES("\xfb\x29\3"), NULL, PSTATS, SAMPLING_CURE },
	{ BYTES("\xfb\xa9\3"), NULL, PSTATS, SAMPLING_CURE },
	{ BYTES("{\"version\": 1, \"processes\""), NULL, "the JSON of a dump",
	  "take the dump with 'stacktap dump -f pprof'" },
	{ BYTES("<?xml"), NULL, "a picture or a page", PICTURE_CURE },
	{ BYTES("<svg"), NULL, "a picture or a page", PICTURE_CURE },
	{ BYTES("<!DOCTYPE"), NULL, "a picture or a page", PICTURE_CURE },
	{ BYTES("<!doctype"), NULL, "a picture or a page", PICTURE_CURE },
	{ BYTES("\x28\xb5\x2f\xfd"), NULL, "compressed with zstd", "unpack it with 'zstd -d'" },
	{ BYTES("\xfd\x37zXZ"), NULL, "compressed with xz", "unpack it with 'xz -d'" },
	{ BYTES("BZh"), "1AY&SY", "compressed with bzip2", "unpack it with 'bzip2 -d'" },
	{ BYTES("PK\3\4"), NULL, "a zip archive", "unpack it with 'unzip'" },
};

struct error *unread_refusal(const char *bytes, size_t size)
{
	size_t line_length = strcspn(bytes, "\r\n");

	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		const char *also = kind->on_first_line ?: "";

		if (size >= kind->length && memcmp(bytes, kind->start, kind->length) == 0 &&
		    memmem(bytes, line_length, also, strlen(also)))
			return error_new(EBADMSG, kind->cure, "it is %s", kind->name);
	}
	return NULL;
}
