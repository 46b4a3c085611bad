#include "snapshot/locks/c_threads.h"

#include "python/frames/walker.h"

#define GLIBC_THREAD_LINKS (GLIBC_THREAD_ID - 16)
#define MAX_NEW_THREADS 4096

static uint32_t own_id_in(const struct memory *memory, enum c_library library, uint64_t descriptor)
{
	uint32_t id = (uint32_t)memory_word(
		memory, descriptor + (library == LIBRARY_GLIBC ? GLIBC_THREAD_ID : MUSL_THREAD_ID));

	return id >> THREAD_ID_BITS ? 0 : id;
}

static uint64_t next_descriptor(const struct memory *memory, enum c_library library,
				uint64_t descriptor)
{
	return library == LIBRARY_GLIBC
		       ? memory_word(memory, descriptor + GLIBC_THREAD_LINKS) - GLIBC_THREAD_LINKS
		       : memory_word(memory, descriptor + MUSL_NEXT_THREAD);
}

static enum c_library library_of(const struct memory *memory, uint64_t descriptor)
{
	if (!descriptor)
		return LIBRARY_UNKNOWN;
	if (memory_word(memory, descriptor + GLIBC_KEY_BLOCKS) ==
	    descriptor + GLIBC_FIRST_KEY_BLOCK)
		return LIBRARY_GLIBC;

	/* In musl the link to the previous thread comes before the link to the next. */
	uint64_t next = next_descriptor(memory, LIBRARY_MUSL, descriptor);
	return memory_word(memory, next + MUSL_NEXT_THREAD - sizeof(next)) == descriptor
		       ? LIBRARY_MUSL
		       : LIBRARY_UNKNOWN;
}

struct c_thread c_thread_read(const struct memory *memory, const struct sample_record *record)
{
	struct c_thread thread = {
		.tid = (pid_t)record->tid,
		.descriptor = python_thread_ident(memory, record->thread_pointer),
	};

	thread.library = library_of(memory, thread.descriptor);
	if (thread.library)
		thread.own_id = own_id_in(memory, thread.library, thread.descriptor);
	return thread;
}

/* Threads that a program makes by itself can share a descriptor. Its key then names none. */
static void add_key(struct c_threads *threads, uint64_t key, const struct c_thread *thread)
{
	bool is_shared = table_find(&threads->by_key, &key, sizeof(key));
	const struct c_thread **slot =
		key ? table_ensure(&threads->by_key, &key, sizeof(key), sizeof(void *)) : NULL;

	if (slot)
		*slot = is_shared ? NULL : thread;
}

static void read_all(struct c_threads *threads)
{
	if (threads->threads.items || !vector_reserve(&threads->threads, threads->entries->count) ||
	    !threads->threads.items)
		return;
	vector_for_each(entry, threads->entries) {
		if (entry->status.state == THREAD_ZOMBIE)
			continue;

		struct c_thread *thread = &threads->threads.items[threads->threads.count++];
		*thread = c_thread_read(threads->memory, &entry->detail.record);
		add_key(threads, thread->descriptor, thread);
		add_key(threads, thread->own_id, thread);
	}
}

const struct c_thread *c_threads_find(struct c_threads *threads, uint64_t key)
{
	read_all(threads);

	const struct c_thread **slot = table_find(&threads->by_key, &key, sizeof(key));
	return slot ? *slot : NULL;
}

static bool note_listed(struct c_threads *threads, uint64_t key)
{
	return table_ensure(&threads->listed, &key, sizeof(key), 0);
}

/* A thread that has ended stays in glibc's ring, without an id, until it is joined. */
static bool list_ring(struct c_threads *threads, const struct c_thread *start)
{
	uint64_t descriptor = start->descriptor;

	if (!start->own_id)
		return false;
	if (table_find(&threads->listed, &descriptor, sizeof(descriptor)))
		return true;
	for (size_t i = 0; i < threads->entries->count + MAX_NEW_THREADS; i++) {
		uint32_t id = own_id_in(threads->memory, start->library, descriptor);

		if (id && !(note_listed(threads, id) && note_listed(threads, descriptor)))
			return false;
		descriptor = next_descriptor(threads->memory, start->library, descriptor);
		if (descriptor == start->descriptor)
			return own_id_in(threads->memory, start->library, descriptor) ==
			       start->own_id;
	}
	return false;
}

/* The library links a thread in before it runs, so its lists have any that has taken a lock. */
bool c_threads_lack(struct c_threads *threads, uint64_t key)
{
	read_all(threads);
	if (!threads->is_listed) {
		threads->is_listed = true;
		threads->is_list_whole = threads->threads.count > 0;
		vector_for_each(thread, &threads->threads)
			threads->is_list_whole =
				threads->is_list_whole && list_ring(threads, thread);
	}
	return threads->is_list_whole && !table_find(&threads->listed, &key, sizeof(key));
}

void c_threads_clear(struct c_threads *threads)
{
	vector_free(&threads->threads);
	table_clear(&threads->by_key);
	table_clear(&threads->listed);
}
