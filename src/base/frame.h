#pragma once

#include "base/vector.h"

enum frame_kind {
	FRAME_PYTHON,
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_MARKER, /* named in brackets: [gc], [lost], [truncated: REASON] */
};

/* The file, or anonymous memory, that native code was mapped from. */
struct frame_module {
	const char *path;
	const char *build_id; /* lowercase hex, or empty */
	uint64_t start; /* the extent of its code, in the same terms as the frames' addresses */
	uint64_t limit;
	uint64_t file_offset;
	bool is_executable; /* a process's main program */
};

/* One named function call. It borrows its strings, which are never NULL, are empty when unknown,
 * and hold the target's raw bytes: whoever shows or stores them makes them safe. */
struct frame {
	enum frame_kind kind;
	const char *name;        /* qualified, for Python; LIBRARY+0xOFFSET if `is_unnamed` */
	const char *short_name;  /* Python's co_name; for other kinds the same as `name` */
	const char *system_name; /* the mangled name, only if it differs */
	const char *file;
	const struct frame_module *module; /* native frames, and frames in kernel modules */
	uint64_t address; /* native frames: in the file's own terms, so equal across processes */
	uint32_t line;    /* these count from 1; 0 is unknown */
	uint32_t column;
	uint32_t start_line;
	bool is_inlined; /* into the frame before it, with which it shares an address */
	bool is_unnamed;
	bool is_plumbing; /* an interpreter's call machinery or C start-up: `mixed` hides it */
};

typedef VECTOR(struct frame) frame_list;

/* A frame of which only the name is known. */
static inline struct frame frame_named(enum frame_kind kind, const char *name)
{
	return (struct frame){
		.kind = kind, .name = name, .short_name = name, .system_name = "", .file = ""
	};
}
