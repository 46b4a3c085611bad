#pragma once

/* Lets a test unwind the program that it runs in, or one that it steps through. */

#include <ucontext.h>

#include "native/unwind/unwind.h"

#define MAX_FRAMES 128
#define MAX_MODULES 64
#define COPY_BYTES (64 << 10)
#define NOT_INLINED __attribute__((noinline))

struct own_module {
	const char *path;
	uint64_t start, end, bias;
	struct image *image;
	struct cfi *cfi;
};

struct own_stack {
	uint64_t registers[REGISTER_COUNT];
	struct stack_copy stack;
	uint8_t bytes[2][COPY_BYTES];
	void *expected[MAX_FRAMES]; /* the callers, by backtrace() */
	size_t expected_count;
	uint64_t local; /* an address in the frame that took the snapshot */
	uint64_t cfa;   /* where that frame ends */
};

extern struct own_module modules[MAX_MODULES];
extern size_t module_count;
extern uint8_t *generated_code; /* one writable page */
extern const struct code_map own_code;
extern struct own_stack own_stack;
extern native_frames frames;
extern void *true_return_address; /* of call_generated() */

/* The set-up and tear-down of a group of tests. */
int open_modules(void **state);
int close_modules(void **state);

void forget_modules(void);

/* From now on the module has no .eh_frame. */
void erase_tables(struct own_module *module);

/* Fills the whole snapshot, from inside this function. */
void take_snapshot(void);

/* Fills its registers and its stack. */
void take_registers(const ucontext_t *context);

/* Gives the number of bytes read. */
size_t read_memory(pid_t id, uint64_t address, void *buffer, size_t size);

void copy_stack_of(pid_t id, size_t segment, uint64_t sp);
void copy_stack(size_t segment, uint64_t sp);

/* From the snapshot into `frames`. */
enum cause unwind(size_t max_frames);

/* The same as for a process that has ended, and as the kernel does for `--unwind fp`. */
enum cause unwind_without_live_code(void);
enum cause unwind_by_frame_pointers(void);

/* Changes a word of the snapshot's stack. */
void overwrite(uint64_t address, uint64_t value);

/* Puts a function in `generated_code`, and passes `callee` to it. */
void call_generated(const void *bytes, size_t size, void (*callee)(void));

/* Of the first `count` callers in `frames`. */
void assert_callers_match(size_t count);

/* These unwind the snapshot. */
void assert_whole(void);
void assert_walks_through_generated_code(size_t position);
