#pragma once

/* The V8 walker in user space: it reads the stacks of threads that are off the CPU, and objects of
 * a heap that goes on changing. All of it reads a target's memory, and so belongs in a job. */

#include "base/vector.h"
#include "bpf/records.h"
#include "process/memory.h"

#define V8_NO_ELEMENT 1 /* neither a number nor an object that can be read */

struct v8_heap;

typedef VECTOR(uint8_t) v8_bytes;

/* Who a function is. */
struct v8_identity {
	uint64_t shared; /* where its SharedFunctionInfo is now */
	uint64_t serial;
};

/* Where a script is, and the id that shows that it still is. */
struct v8_script {
	uint64_t address;
	uint64_t id;
};

struct v8_function {
	char *name; /* these two are NULL unless they were asked for */
	char *file;
	struct v8_script script;
	uint32_t start_position;
};

/* `memory` must outlive the result, which the caller frees. NULL without memory. */
struct v8_heap *v8_heap_new(const struct v8_layout *layout, const struct memory *memory);

/* Sets `record->v8`, given the record's registers and extents. The caller frees the frames. NULL
 * without memory. */
struct v8_frame *v8_heap_walk(struct v8_heap *heap, struct sample_record *record);

/* The type of an object, or -1. If the object has just been moved, `*object` follows it. */
int v8_heap_type(struct v8_heap *heap, uint64_t *object);

/* 0 if it cannot be read. */
uint64_t v8_heap_field(struct v8_heap *heap, uint64_t object, int64_t offset);

/* An element of an array of any kind, as a strong reference; V8_NO_ELEMENT if it has none such. */
uint64_t v8_heap_element(struct v8_heap *heap, uint64_t array, int64_t index);

/* Replaces `bytes` with the contents of an array of bytes, which begin at the offset `start`. */
bool v8_heap_bytes(struct v8_heap *heap, uint64_t array, uint32_t start, v8_bytes *bytes);

/* As in struct v8_frame; 0 if the code cannot be read. */
uint64_t v8_heap_code_digest(struct v8_heap *heap, uint64_t pc);

/* False unless it is the SharedFunctionInfo of a function that has a script. */
bool v8_heap_identify(struct v8_heap *heap, uint64_t shared, struct v8_identity *identity);

/* On success the caller frees the names. */
bool v8_heap_function(struct v8_heap *heap, uint64_t shared, bool wants_names,
		      struct v8_function *function);

/* Where the characters of a script's source are. False if the script is gone. */
bool v8_heap_source(struct v8_heap *heap, struct v8_script script, struct py_text *text);

/* The names as they are shown, from the characters that V8 has. NULL without memory. */
char *v8_function_name(const struct py_text *text, const uint8_t *contents, uint64_t kind);
char *v8_script_name(const struct py_text *text, const uint8_t *contents);
