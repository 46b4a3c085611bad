/* Up to 3.12 a lock points to a semaphore, which is the futex. The lock is found among the values
 * of the frame that called it. From 3.13 most locks are a byte, a PyMutex. A thread parks on one
 * with a semaphore on its own stack, which the byte's address precedes. */

#include "python/locks/awaited.h"

#include "python/locks/lock_object.h"
#include "python/locks/with_blocks.h"

#define MAX_THREADS 32768
#define MAX_PARKING_DEPTH 4096
#define MUTEX_IS_LOCKED 1

/* From 3.13 join() parks on an event in a ThreadHandle, this far after the thread's ident. */
#define HANDLE_IDENT_TO_EVENT 25

/* From 3.12 the import lock is in the interpreter's state, within this many bytes. */
#define INTERPRETER_BYTES_3_12 2048
#define IMPORT_STATE_BYTES 160

struct search {
	struct lock_reader *reader;
	struct object_reader *objects;
	const struct lock_frame *frame;
	uint64_t futex;
	uint64_t parked; /* the address on which the thread has parked, or 0 */
	uint64_t interpreter;
};

static uint64_t ident_in(struct object_reader *objects, uint64_t address, const char *attribute)
{
	struct object number;
	uint64_t ident = 0;

	return object_load(objects, dict_attribute(objects, address, attribute), &number) &&
			       object_unsigned(objects, &number, &ident)
		       ? ident
		       : 0;
}

/* `core` is where a lock has its PyMutex, or its pointer to a semaphore. */
static bool waits_on(const struct search *search, uint64_t core)
{
	return search->parked ? core == search->parked
			      : reader_word(search->objects, core) == search->futex;
}

static enum lock_type type_if_awaited(const struct search *search, uint64_t address)
{
	struct object object;

	return address && waits_on(search, address + search->objects->layout.header) &&
			       object_load(search->objects, address, &object)
		       ? lock_type_of(search->objects, &object)
		       : LOCK_NONE;
}

/* A slot that is out of use does no harm here, since only one lock has the futex. */
static uint64_t find_among_values(const struct search *search, bool *calls_import_lock)
{
	AUTO_ADDRESSES object_addresses values = { 0 };
	struct object object;

	lock_frame_values(search->reader, search->frame, SIZE_MAX, &values);
	vector_for_each(value, &values) {
		if (!object_load(search->objects, *value, &object))
			continue;

		uint64_t lock = object_builtin_self(search->objects, &object) ?: *value;
		if (type_if_awaited(search, lock))
			return lock;
		*calls_import_lock |= search->frame->code->home == HOME_IMPORTLIB &&
				      lock_method_self(search->objects, &object, "acquire_lock");
	}
	return 0;
}

static uint64_t find_import_lock(const struct search *search)
{
	struct object_reader *objects = search->objects;
	uint64_t words[INTERPRETER_BYTES_3_12 / sizeof(uint64_t)];

	if (reader_is_from(objects, 13)) {
		uint64_t imports = search->interpreter + objects->layout.interpreter_modules;

		return search->parked - imports < IMPORT_STATE_BYTES ? search->parked : 0;
	}
	if (!reader_is_from(objects, 12) ||
	    !reader_copy(objects, search->interpreter, words, sizeof(words)))
		return 0;

	/* Of the state's locks, only this one is followed by a thread and a small count. */
	for (size_t i = 0; i + 2 < ARRAY_SIZE(words); i++) {
		if (words[i] == search->futex && words[i + 1] > UINT16_MAX &&
		    (uint32_t)words[i + 2] - 1 < UINT16_MAX)
			return search->interpreter + i * sizeof(*words);
	}
	return 0;
}

/* threading._shutdown() has only the lock that a thread holds until it ends. */
static uint64_t find_thread_with(const struct search *search, uint64_t lock)
{
	struct object_reader *objects = search->objects;
	AUTO_ITEMS dict_items globals = { 0 };
	AUTO_ITEMS dict_items threads = { 0 };

	dict_read(objects, lock_frame_globals(search->reader, search->frame), MAX_THREADS,
		  &globals);
	dict_read(objects, dict_find(objects, &globals, "_active"), MAX_THREADS, &threads);
	vector_for_each(thread, &threads) {
		if (dict_attribute(objects, thread->value, "_tstate_lock") == lock)
			return thread->value;
	}
	return 0;
}

static bool is_in_threading(const struct search *search, const char *function)
{
	return lock_frame_is(search->reader, search->frame, HOME_THREADING, function);
}

/* The standard library builds other things from a plain lock, and those record an owner. */
static void describe_plain(const struct search *search, struct awaited *awaited)
{
	struct object_reader *objects = search->objects;
	enum code_home home = search->frame->code->home;
	uint64_t self = home == HOME_OTHER ? 0 : lock_frame_self(search->reader, search->frame);

	if (is_in_threading(search, "_shutdown") && !reader_is_from(objects, 13))
		self = find_thread_with(search, awaited->lock);
	awaited->noun = "Lock";
	if (is_in_threading(search, "wait") && lock_unwrap(objects, self) != awaited->lock &&
	    dict_attribute(objects, self, "_waiters")) {
		awaited->kind = AWAITED_NOTICE;
	} else if (dict_attribute(objects, self, "_tstate_lock") == awaited->lock) {
		awaited->kind = AWAITED_THREAD;
		awaited->ident = ident_in(objects, self, "_ident");
	} else if (dict_attribute(objects, self, "_block") == awaited->lock) {
		awaited->noun = "RLock";
		awaited->ident = ident_in(objects, self, "_owner");
	} else if (dict_attribute(objects, self, "wakeup") == awaited->lock) {
		awaited->noun = "import lock";
		awaited->ident = ident_in(objects, self, "owner");
		awaited->module = dict_attribute(objects, self, "name");
	} else {
		awaited->is_anonymous = true;
	}
}

static struct awaited describe_lock(const struct search *search, uint64_t lock)
{
	struct object_reader *objects = search->objects;
	struct awaited awaited = { .kind = AWAITED_LOCK, .lock = lock, .address = lock };
	uint64_t core = lock + objects->layout.header;
	enum lock_type type = type_if_awaited(search, lock);

	if (type == LOCK_PLAIN) {
		describe_plain(search, &awaited);
	} else if (type == LOCK_RECURSIVE) {
		awaited.noun = "RLock";
		/* With a semaphore, the owner's ident outlasts its last release. */
		if (search->parked || reader_word(objects, core + RECURSIVE_LOCK_LEVEL))
			awaited.ident = reader_word(objects, core + RECURSIVE_LOCK_OWNER);
	} else {
		awaited.noun = "multiprocessing lock";
	}
	return awaited;
}

static struct awaited describe(const struct search *search)
{
	struct object_reader *objects = search->objects;
	bool calls_import_lock = false;
	uint64_t lock = search->parked ? search->parked - objects->layout.header
				       : find_among_values(search, &calls_import_lock);

	if (type_if_awaited(search, lock))
		return describe_lock(search, lock);

	uint64_t core = find_import_lock(search);
	if (core || (calls_import_lock && !reader_is_from(objects, 12)))
		return (struct awaited){
			.kind = AWAITED_LOCK,
			.noun = "global import lock",
			.lock = GLOBAL_IMPORT_LOCK,
			.address = core ?: search->futex,
			.ident = core ? reader_word(objects, core + RECURSIVE_LOCK_OWNER) : 0,
			.is_anonymous = !core,
		};
	if (search->parked && (search->parked - HANDLE_IDENT_TO_EVENT) % sizeof(uint64_t) == 0 &&
	    (is_in_threading(search, "join") || is_in_threading(search, "_shutdown")))
		return (struct awaited){
			.kind = AWAITED_THREAD,
			.ident = reader_word(objects, search->parked - HANDLE_IDENT_TO_EVENT),
		};
	return (struct awaited){ 0 };
}

struct awaited awaited_find(struct lock_reader *reader, const struct python_sleep *sleep,
			    const struct lock_frame *frame)
{
	struct object_reader *objects = &reader->objects;
	struct search search = { reader, objects, frame, .futex = sleep->futex };
	uint8_t thread_interpreter = objects->runtime->interpreter.layout.thread_interpreter;

	search.interpreter = reader_word(objects, sleep->thread_state + thread_interpreter);
	if (reader_is_from(objects, 13) && sleep->futex - sleep->stack_pointer < MAX_PARKING_DEPTH)
		search.parked = reader_word(objects, sleep->futex - sizeof(uint64_t));

	struct awaited awaited = describe(&search);
	uint8_t state = 0;

	/* An event has the bit of a mutex once it is set. */
	awaited.is_held =
		!search.parked || (reader_copy(objects, search.parked, &state, sizeof(state)) &&
				   (state & MUTEX_IS_LOCKED) == (awaited.kind == AWAITED_LOCK));
	return awaited;
}
