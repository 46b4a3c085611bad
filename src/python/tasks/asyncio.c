#include "python/tasks/asyncio.h"

#include <inttypes.h>
#include <stdio.h>

#include "python/objects/modules.h"
#include "python/objects/object_text.h"
#include "python/objects/string_decode.h"

#define MAX_READS_TO_FIND 200000
#define MAX_NAME_CHARACTERS 256

#define WORD sizeof(uint64_t)
#define MAX_STATE_WORDS 16
#define SEARCH_STEP_BYTES 4096
#define MAX_SEARCHED_BYTES (16 << 20)

/* The section .AsyncioDebug, in which _asyncio describes itself from 3.14. */
struct published {
	uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set;
	uint64_t task_coroutine, task_ring;
	uint64_t interpreter_size, interpreter_ring;
	uint64_t thread_size, thread_running_loop, thread_running_task, thread_ring;
};

static bool is_published(const struct object_reader *reader, const struct published *found,
			 uint64_t task_size)
{
	return found->task_size == task_size &&
	       found->interpreter_size == reader->layout.interpreter_size &&
	       found->interpreter_ring < found->interpreter_size &&
	       MAX(found->task_name, MAX(found->task_coroutine, found->task_ring)) < task_size &&
	       MIN(found->thread_running_task, found->thread_ring) >= reader->layout.thread_size &&
	       MAX(found->thread_running_task, found->thread_ring) < found->thread_size;
}

/* It has neither a symbol nor a cookie. Linkers put it after the data of the file that holds the
 * module, and so after the table of Task's methods, and it repeats two sizes that are known. */
static bool find_published(struct object_reader *reader, const struct object_type *task,
			   struct published *found)
{
	const size_t kept = sizeof(*found) - WORD;
	uint8_t window[sizeof(*found) - WORD + SEARCH_STEP_BYTES] = { 0 };
	uint64_t methods = reader_word(reader, task->address + reader->layout.type_methods);
	uint64_t start = methods - methods % SEARCH_STEP_BYTES;

	for (uint64_t searched = 0; searched < MAX_SEARCHED_BYTES; searched += SEARCH_STEP_BYTES) {
		if (!reader_copy(reader, start + searched, window + kept, SEARCH_STEP_BYTES))
			return false;
		for (size_t at = 0; at < SEARCH_STEP_BYTES; at += WORD) {
			memcpy(found, window + at, sizeof(*found));
			if (is_published(reader, found, task->basic_size))
				return true;
		}
		memcpy(window, window + SEARCH_STEP_BYTES, kept);
	}
	return false;
}

/* A task has four pointers in a row: what it awaits, its coroutine, its name and its context. */
static bool find_offsets(struct object_reader *reader, uint64_t module,
			 struct python_asyncio *asyncio)
{
	const struct object_type *task =
		object_type_at(reader, dict_attribute(reader, module, "Task"));
	const struct object_type *future = task ? object_type_at(reader, task->base) : NULL;
	struct published published;

	if (!future || !equals(task->name, "_asyncio.Task"))
		return false;
	asyncio->running.task_type = task->address;
	if (!reader_is_from(reader, 14)) {
		/* They are the first members after the future's, and in 3.13 the last of all. */
		asyncio->task_awaited = reader_is_from(reader, 13) ? task->basic_size - 4 * WORD
								   : future->basic_size;
		asyncio->task_coroutine = asyncio->task_awaited + WORD;
		asyncio->task_name = asyncio->task_coroutine + WORD;
		return true;
	}
	if (!find_published(reader, task, &published))
		return false;
	asyncio->task_awaited = published.task_coroutine - WORD;
	asyncio->task_coroutine = published.task_coroutine;
	asyncio->task_name = published.task_name;
	asyncio->task_ring = published.task_ring;
	asyncio->interpreter_ring = published.interpreter_ring;
	asyncio->thread_ring = published.thread_ring;
	asyncio->running.thread_loop = published.thread_running_loop;
	asyncio->running.thread_task = published.thread_running_task;
	return true;
}

static bool find_registers(struct object_reader *reader, uint64_t module,
			   struct python_asyncio *asyncio)
{
	AUTO_ITEMS dict_items globals = { 0 };

	if (!dict_read_attributes(reader, module, &globals))
		return false;

	uint64_t weak_set = dict_find(
		reader, &globals, reader_is_from(reader, 12) ? "_scheduled_tasks" : "_all_tasks");
	asyncio->registers[0].weak_tasks = dict_attribute(reader, weak_set, "data");
	asyncio->registers[0].eager_tasks = dict_find(reader, &globals, "_eager_tasks");
	asyncio->current_tasks = dict_find(reader, &globals, "_current_tasks");
	if (!reader_is_from(reader, 14))
		asyncio->running.current_tasks = asyncio->current_tasks;
	/* This is the last thing that the module does. Before it, the registers are stand-ins. */
	return asyncio->registers[0].weak_tasks &&
	       dict_find(reader, &globals,
			 asyncio->running.task_type ? "_c_leave_task" : "_py_leave_task");
}

/* From 3.14 the tasks that other libraries register go into a WeakSet in the module's C state,
 * which no attribute leads to. The set of eager ones follows it there. */
static bool find_own_register(struct object_reader *reader, const struct object *module,
			      struct task_register *found)
{
	/* A module has its dict, up to 3.14 its definition, and then its state. */
	uint64_t state =
		object_word(reader, module,
			    reader->layout.header + (reader_is_from(reader, 15) ? 1 : 2) * WORD);

	for (uint64_t at = state; at < state + MAX_STATE_WORDS * WORD; at += WORD) {
		struct object object;

		if (object_load(reader, reader_word(reader, at), &object) &&
		    equals(object.type->name, "WeakSet")) {
			found->weak_tasks = dict_attribute(reader, object.address, "data");
			found->eager_tasks = reader_word(reader, at + WORD);
			break;
		}
	}
	return found->weak_tasks;
}

static void describe_running(const struct object_reader *reader, struct python_asyncio *asyncio)
{
	const struct object_layout *layout = &reader->layout;
	struct py_asyncio *running = &asyncio->running;

	/* In 3.13 the loop is the first of the private members, which follow the public ones. */
	running->thread_loop = running->thread_loop ?: layout->thread_size;
	running->thread_dict = layout->thread_dict;
	running->holder_loop = reader_is_from(reader, 12) ? 0 : layout->header;
	running->task_name = asyncio->task_name;
	running->dict_keys = layout->dict_keys;
	running->type_base = layout->type_base;
	running->type_flags = layout->type_flags;
}

enum python_asyncio_status python_asyncio_find(const struct python_runtime *runtime,
					       const struct memory *memory,
					       struct python_asyncio *asyncio)
{
	AUTO_READER struct object_reader reader =
		object_reader_of(runtime, memory, MAX_READS_TO_FIND);
	AUTO_ADDRESSES object_addresses interpreters = { 0 };
	AUTO_ITEMS dict_items modules = { 0 };
	struct object accelerator;

	modules_list_interpreters(&reader, &interpreters);
	if (!interpreters.count || !modules_read(&reader, interpreters.items[0], &modules))
		return PYTHON_ASYNCIO_UNREADABLE;

	uint64_t tasks = dict_find(&reader, &modules, "asyncio.tasks");
	if (!tasks)
		return PYTHON_ASYNCIO_NOT_IMPORTED;
	if (!reader_is_from(&reader, 8))
		return PYTHON_ASYNCIO_TOO_OLD;

	*asyncio = (struct python_asyncio){ .interpreter = interpreters.items[0] };
	if (!object_load(&reader, dict_find(&reader, &modules, "_asyncio"), &accelerator) ||
	    !object_is_builtin(&accelerator, "module"))
		return find_registers(&reader, tasks, asyncio) ? PYTHON_ASYNCIO_NOT_ACCELERATED
							       : PYTHON_ASYNCIO_UNREADABLE;
	if (!find_offsets(&reader, accelerator.address, asyncio) ||
	    !find_registers(&reader, tasks, asyncio))
		return PYTHON_ASYNCIO_UNREADABLE;
	asyncio->lacks_register = reader_is_from(&reader, 14) &&
				  !find_own_register(&reader, &accelerator, &asyncio->registers[1]);
	describe_running(&reader, asyncio);
	return PYTHON_ASYNCIO_FOUND;
}

const char *python_asyncio_obstacle(enum python_asyncio_status status)
{
	switch (status) {
	case PYTHON_ASYNCIO_FOUND:
	case PYTHON_ASYNCIO_NOT_ACCELERATED:
		return NULL;
	case PYTHON_ASYNCIO_NOT_IMPORTED:
		return "it has not imported asyncio";
	case PYTHON_ASYNCIO_TOO_OLD:
		return "asyncio tasks can be read from Python 3.8 on";
	default:
		return "asyncio's records could not be read; if it was starting or ending, try "
		       "again";
	}
}

static char *default_name(uint64_t number)
{
	char *name;

	return asprintf(&name, "Task-%" PRIu64, number) < 0 ? NULL : name;
}

char *asyncio_task_name(struct object_reader *reader, uint64_t address)
{
	char *name = object_text(reader, address, MAX_NAME_CHARACTERS);
	struct object counter;
	uint64_t number;

	/* From 3.12 a default name is only a number until somebody asks for it. */
	if (!name && object_load_as(reader, address, OBJECT_INT, &counter) &&
	    object_unsigned(reader, &counter, &number))
		return default_name(number);
	return name;
}

char *python_task_name(const struct py_task *task)
{
	return task->number ? default_name(task->number)
			    : python_string_decode(&task->text, task->contents);
}
