#pragma once

/* The V8 walker is compiled twice: into the BPF program, and into user space. This is its state,
 * and what it asks of its surroundings. */

#include "bpf/arch/arch.h"
#include "bpf/python/types.h"
#include "bpf/v8/types.h"

#define V8_PAGE_WORDS (PAGE_BYTES / V8_WORD_BYTES)
/* A frame is told by four words in a row, which may lie on two pages. */
#define V8_CARRIED_WORDS 3
#define V8_REMEMBERED 64

/* What an object turned out to stand for, earlier in the same walk. */
struct v8_memory {
	__u64 object;
	__u64 walk_number;
	__u64 id;
	__u64 shared;
};

/* How sure it is that a frame record is live, and not the remains of an earlier call. */
enum v8_trust {
	V8_TRUST_NONE,
	V8_TRUST_FRAME,        /* it is in a function's frame */
	V8_TRUST_LINKED_FRAME, /* and another record leads to that */
	V8_TRUST_REGISTERS,    /* a chain of records leads to it from the thread's registers */
};

/* What a frame record that has been passed says of its caller. */
struct v8_link {
	__u64 fp;
	__u64 pc;
	__u64 walk_number;
	__u64 trust;
};

enum v8_name {
	V8_NAME_OF_FUNCTION,
	V8_NAME_OF_SCRIPT,
	V8_NAME_COUNT
};

struct v8_walk {
	/* Set by v8_begin(). */
	struct v8_layout layout;
	__u64 space;
	__u64 number;

	struct v8_stack stack;
	__u64 thread;
	__u64 page; /* the address of what follows the carried words in `words` */
	__u64 next; /* the address of the next word to look at */
	__u64 end;
	__u64 digested_pc;
	__u64 code_digest;

	/* The results of v8_load(), v8_identify(), v8_find_names() and v8_locate_text(). */
	__u64 object;
	__u64 function_id;
	__u64 serial; /* of the function in its isolate */
	__u64 shared;
	__u64 script;
	__u64 names[V8_NAME_COUNT]; /* strings, or 0 */
	__u64 start_position;
	__u64 function_kind;
	struct py_text text;

	__u64 shared_map; /* these two never move, and so spare a read for the type */
	__u64 script_map;
	__u64 scraps[4];
	__u8 bytes[PY_OBJECT_BYTES];
	struct v8_memory functions[V8_REMEMBERED];
	struct v8_memory scripts[V8_REMEMBERED];
	struct v8_link links[V8_REMEMBERED]; /* by `fp` */
	__u64 words[V8_CARRIED_WORDS + 2 * V8_PAGE_WORDS];
};

/* A PY_FUNCTION is given its walk by a handle, which in BPF is a slot. */
#ifdef __bpf__
typedef __u32 v8_handle;
#else
typedef struct v8_walk *v8_handle;
#endif

/* The includer defines these three. */
PY_INLINE struct v8_walk *v8_walk_of(v8_handle handle);

/* Copies the target's memory; all of it or nothing. */
PY_INLINE bool v8_read(struct v8_walk *walk, void *buffer, __u32 size, __u64 address);

/* Room for the frame with this index, or NULL from V8_MAX_FRAMES on. */
PY_INLINE struct v8_frame *v8_frame_at(struct v8_walk *walk, __u64 index);

/* What is known of one process does not outlast it, and what is known of objects not a walk. */
PY_INLINE void v8_begin(struct v8_walk *walk, const struct v8_layout *layout, __u64 space)
{
	if (walk->space != space)
		walk->shared_map = walk->script_map = 0;
	walk->layout = *layout;
	walk->space = space;
	walk->number++;
	walk->digested_pc = 0;
}
