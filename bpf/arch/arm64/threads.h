#pragma once

/* The arm64 side of bpf/arch/threads.h. The thread's descriptor ends at the thread pointer, and its
 * size differs between versions of a C library. So it is known by a member that points into it. */

/* glibc's first pointer to a block of keys leads to the block inside the descriptor. The sizes so
 * far are from 0x6f0 to 0x7c0. */
#define GLIBC_DESCRIPTOR_LEAST_BYTES 0x640
#define GLIBC_DESCRIPTOR_MOST_BYTES 0x840

/* musl's begins with its own address. From 1.2 it has 200 bytes. */
#define MUSL_DESCRIPTOR_LEAST_BYTES 0x80
#define MUSL_DESCRIPTOR_MOST_BYTES 0x140

#define SYSTEM_CALL_INSTRUCTION 0xd4000001 /* svc #0 */

/* Where the first thread-local variable of a program is, and the way to the others. */
#define FIRST_THREAD_LOCAL 16
#define THREAD_LOCAL_STEP 8

#define GO_ROUTINE_REGISTER REGISTER_X28

/* The lowest place from `start` on in which the word at `member` points to `pointee`, or 0. */
static inline __attribute__((always_inline)) __u64
find_descriptor(void *target, void *room, __u64 start, __u32 bytes, __u32 member, __u32 pointee)
{
	const __u64 __attribute__((may_alias)) *words = room;

	if (!read_target(target, room, bytes, start + member))
		return 0;
	for (__u32 i = 0; i < bytes / sizeof(__u64); i++) {
		if (words[i] == start + i * sizeof(__u64) + pointee)
			return words[i] - pointee;
	}
	return 0;
}

/* musl comes first: where glibc's member would be, it has a stack, which may hold anything. */
static inline __attribute__((always_inline)) __u64 thread_id_of(void *target, __u64 thread_pointer,
								void *room)
{
	__u64 end = thread_pointer & ~(__u64)THREAD_POINTER_IS_ROUGH;
	__u64 id =
		end != thread_pointer
			? 0
			: find_descriptor(target, room, end - MUSL_DESCRIPTOR_MOST_BYTES,
					  MUSL_DESCRIPTOR_MOST_BYTES - MUSL_DESCRIPTOR_LEAST_BYTES,
					  0, 0);

	return id
		       ?: find_descriptor(target, room, end - GLIBC_DESCRIPTOR_MOST_BYTES,
					  GLIBC_DESCRIPTOR_MOST_BYTES -
						  GLIBC_DESCRIPTOR_LEAST_BYTES,
					  GLIBC_KEY_BLOCKS, GLIBC_FIRST_KEY_BLOCK);
}

/* Go sets no thread pointer of its own here. */
static inline __attribute__((always_inline)) bool is_c_library_thread(void *target,
								      __u64 thread_pointer)
{
	(void)target;
	return thread_pointer;
}

/* Before it stops or freezes a thread, the kernel puts it back in front of its call. */
static inline __s64 interrupted_call(void *target, const struct sample_record *record)
{
	__u32 next;

	return read_target(target, &next, sizeof(next), record->registers[REGISTER_PC]) &&
			       next == SYSTEM_CALL_INSTRUCTION
		       ? (__s32)record->registers[REGISTER_X8]
		       : -1;
}

/* Go keeps its `g` in a register, and in a thread-local variable while C code runs. */
static inline __attribute__((always_inline)) __u64 find_routine(void *target,
								const struct sample_record *record)
{
	__u64 address = record->registers[GO_ROUTINE_REGISTER];

	if (is_routine(target, address))
		return address;
	return record->thread_pointer &&
			       read_target(target, &address, sizeof(address),
					   record->thread_pointer + FIRST_THREAD_LOCAL) &&
			       is_routine(target, address)
		       ? address
		       : 0;
}
