#pragma once

/* The frame: one named call of a stack, as every stage after naming passes it on. */

#include "base/vector.h"

enum frame_kind {
	FRAME_PYTHON,
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_MARKER, /* named in brackets: [gc], [lost], [truncated: REASON] */
	FRAME_JAVA,   /* of any language that a JVM runs */
	FRAME_JAVASCRIPT,
};

#define FRAME_KIND_COUNT (FRAME_JAVASCRIPT + 1)

/* The "file" of a module that is built into Node begins so. */
#define NODE_MODULE_PREFIX "node:"

/* A bit for each kind, at its value. */
typedef uint8_t kind_set;

/* A stack has two layers, which --frames can show apart. */
typedef uint8_t layer_set;
enum {
	LAYER_NATIVE = 1 << 0,  /* machine code, the kernel's too */
	LAYER_MANAGED = 1 << 1, /* code that a runtime such as CPython executes */
	LAYER_BOTH = LAYER_NATIVE | LAYER_MANAGED,
};

/* What a module is known by its contents to hold. One can hold both. */
enum module_role {
	MODULE_RUNTIME = 1 << 0,
	MODULE_C_LIBRARY = 1 << 1,
};

/* What a native function means for the managed frames of its stack. */
enum code_role {
	CODE_ORDINARY,
	CODE_EVALUATOR, /* the function that runs bytecode, with its split-off parts */
	CODE_COLLECTOR, /* the function that every garbage collection goes through */
	CODE_THROWER,   /* the functions that pass an exception down a chain of suspended frames */
};

/* The file, or anonymous memory, that native code was mapped from. */
struct frame_module {
	const char *path;
	const char *build_id; /* lowercase hex, or empty */
	uint64_t start; /* the extent of its code, in the same terms as the frames' addresses */
	uint64_t limit;
	uint64_t file_offset;
	bool is_executable; /* a process's main program */
	uint8_t roles;      /* of enum module_role */
};

/* One named function call. It borrows its strings, which are never NULL, are empty when unknown,
 * and hold the target's raw bytes: whoever shows or stores them makes them safe. */
struct frame {
	enum frame_kind kind;
	const char *name;        /* qualified, if managed; LIBRARY+0xOFFSET if `is_unnamed` */
	const char *short_name;  /* Python's co_name; for other kinds the same as `name` */
	const char *system_name; /* the mangled name, only if it differs */
	const char *file;
	const struct frame_module *module; /* native frames, and frames in kernel modules */
	uint64_t address; /* native frames: in the file's own terms, so equal across processes */
	uint32_t line;    /* these count from 1; 0 is unknown */
	uint32_t column;
	uint32_t start_line;
	uint32_t cell;   /* the number of the notebook cell that `file` stands for, or 0 */
	bool is_inlined; /* into the frame before it, with which it shares an address */
	bool is_unnamed;
	bool is_in_evaluator;   /* its address is in the function that runs a runtime's code */
	bool has_plumbing_name; /* see stack/plumbing.h */
};

typedef VECTOR(struct frame) frame_list;

/* As JSON and reports spell it: "python", "native". */
const char *frame_kind_name(enum frame_kind kind);

/* The same in at most six letters, for a column. */
const char *frame_kind_label(enum frame_kind kind);

/* The managed ones among some kinds, for a sentence: "Java", "Python and JavaScript". Without any
 * it is "Python". */
const char *managed_kinds_title(kind_set kinds);

/* The managed kind that the name of a source file shows beyond doubt, else FRAME_NATIVE. */
enum frame_kind kind_of_source_file(const char *file);

/* Whether a runtime executes frames of this kind. */
static inline bool kind_is_managed(enum frame_kind kind)
{
	return kind == FRAME_PYTHON || kind == FRAME_JAVA || kind == FRAME_JAVASCRIPT;
}

/* A Python frame always has a source file and a line. Those of other runtimes can lack both. */
static inline bool frame_is_managed(const struct frame *frame)
{
	return kind_is_managed(frame->kind);
}

/* A frame of which only the name is known. */
static inline struct frame frame_named(enum frame_kind kind, const char *name)
{
	return (struct frame){
		.kind = kind, .name = name, .short_name = name, .system_name = "", .file = ""
	};
}
