#include "python/tasks/tasks.h"

#include "base/clock.h"
#include "python/objects/dict.h"
#include "python/tasks/chain_namer.h"
#include "python/tasks/greenlet_search.h"
#include "python/tasks/task_list.h"
#include "python/tasks/task_pose.h"
#include "python/tasks/waiters.h"

#define MAX_READS 4000000
#define MAX_ATTEMPTS 4
#define MAX_FRAMES 4000000
/* Until so much has been copied, each task has its code read afresh. */
#define CAREFUL_BYTES (1 << 20)

/* By when each part must be done, in percent of the time. Tasks matter more than their locals. */
#define LOCALS_PERCENT 40
#define SWEEP_PERCENT 60
#define TASKS_PERCENT 80

struct reading {
	struct object_reader *reader;
	struct task_libraries libraries;
	struct greenlet_search greenlets;
	struct python_tasks *tasks;
	struct chain_namer namer;
	size_t frame_count;
	const struct python_task_options *options;
	uint64_t locals_deadline;
	size_t locals_bytes;
};

static bool read_locals(struct reading *reading, const struct await_chain *chain,
			struct python_task *task)
{
	const struct object_reader *reader = reading->reader;

	stack_locals_cut(&task->locals, 0);
	if (!reading->options->with_locals)
		return true;
	vector_for_each(link, &chain->links) {
		if (reading->locals_bytes > MAX_COPIED_BYTES ||
		    (reader->deadline && monotonic_ns() > reading->locals_deadline)) {
			reading->tasks->flaws |= PYTHON_TASKS_LACK_LOCALS;
			return true;
		}
		if (!vector_push(&task->locals, (python_locals){ 0 }))
			return false;

		python_locals *locals = &task->locals.items[task->locals.count - 1];
		if (link->frame)
			python_read_locals(reader->runtime, reader->memory, link->frame, locals);
		vector_for_each(local, locals)
			reading->locals_bytes += strlen(local->name) + strlen(local->value);
	}
	return true;
}

static bool read_still(struct reading *reading, struct python_task *task, enum task_kind kind,
		       enum await_state *state)
{
	struct object_reader *reader = reading->reader;
	const struct task_libraries *libraries = &reading->libraries;
	struct task_pose before = { task->address, .kind = kind };
	struct task_pose after = before;
	bool is_still = task_pose_read(reader, libraries, reading->options->max_depth, &before);

	*state = task_pose_state(reader, libraries, &before);
	task->name = chain_namer_keep(&reading->namer, task_pose_name(reader, libraries, &before));
	if (reading->namer.copied_bytes < CAREFUL_BYTES)
		chain_namer_doubt(&reading->namer);
	is_still = is_still && task->name &&
		   chain_namer_describe(&reading->namer, &before.chain, task) &&
		   read_locals(reading, &before.chain, task) &&
		   task_pose_read(reader, libraries, reading->options->max_depth, &after) &&
		   task_pose_equals(&before, &after);
	task->awaited = before.members.awaited;
	task->root_frame = before.chain.root_frame;
	if (*state == AWAIT_RUNNING)
		task->frames.count = 0;
	/* It has been freed since it was listed. */
	if (!before.members.coroutine || (kind == TASK_GREENLET && *state == AWAIT_FINISHED)) {
		*state = AWAIT_FINISHED;
		is_still = true;
	}
	await_chain_clear(&before.chain);
	await_chain_clear(&after.chain);
	return is_still;
}

static void free_task(struct python_task *task)
{
	vector_free(&task->frames);
	vector_free(&task->waiters);
	stack_locals_cut(&task->locals, 0);
}

static bool has_room(const struct reading *reading)
{
	return reading->reader->reads_left && reading->frame_count < MAX_FRAMES &&
	       reading->namer.copied_bytes <= MAX_COPIED_BYTES;
}

static void add_task(struct reading *reading, uint64_t address, enum task_kind kind)
{
	struct python_task task = { .address = address, .is_greenlet = kind == TASK_GREENLET };
	enum await_state state = AWAIT_OPAQUE;
	bool is_still = false;

	for (int i = 0; i < MAX_ATTEMPTS && !is_still; i++)
		is_still = read_still(reading, &task, kind, &state);

	if (state == AWAIT_RUNNING)
		task.state = PYTHON_TASK_RUNNING;
	else if (state == AWAIT_NOT_STARTED)
		task.state = PYTHON_TASK_NOT_STARTED;
	else
		task.state =
			task.awaited || task.is_greenlet ? PYTHON_TASK_WAITING : PYTHON_TASK_READY;

	/* Once the allowance is used up, reads that failed have been taken for zeroes. */
	if (has_room(reading) && !(is_still && state == AWAIT_FINISHED)) {
		if (is_still && vector_push(&reading->tasks->list, task)) {
			reading->frame_count += task.frames.count;
			return;
		}
		reading->tasks->flaws |= is_still ? PYTHON_TASKS_TOO_MANY : PYTHON_TASKS_MOVING;
	}
	free_task(&task);
}

static void add_tasks(struct reading *reading)
{
	struct object_reader *reader = reading->reader;
	AUTO_ADDRESSES object_addresses addresses = { 0 };
	unsigned int *flaws = &reading->tasks->flaws;
	struct table seen = { 0 };

	if (!asyncio_list_tasks(reader, reading->libraries.asyncio, &addresses) &&
	    reader->reads_left)
		*flaws |= addresses.count >= ASYNCIO_MAX_TASKS ? PYTHON_TASKS_TOO_MANY
							       : PYTHON_TASKS_MOVING;
	if (reading->libraries.asyncio->lacks_register)
		*flaws |= PYTHON_TASKS_UNKNOWN_CLASS;
	for (size_t i = 0; i < addresses.count && has_room(reading); i++) {
		const uint64_t *address = &addresses.items[i];
		struct object object;

		/* One that moves from one register to another can be in both. */
		if (table_find(&seen, address, sizeof(*address)) ||
		    !table_add(&seen, address, sizeof(*address), 0) ||
		    !object_load(reader, *address, &object))
			continue;

		enum task_kind kind = task_kind_of(reader, &object);
		if (kind != TASK_NONE)
			add_task(reading, *address, kind);
		else if (object.type->kind == OBJECT_OTHER &&
			 dict_attribute(reader, *address, "_loop"))
			*flaws |= PYTHON_TASKS_UNKNOWN_CLASS;
	}
	table_clear(&seen);
}

static void add_greenlets(struct reading *reading, uint64_t sweep_deadline)
{
	struct greenlet_search *search = &reading->greenlets;
	AUTO_ADDRESSES object_addresses addresses = { 0 };
	unsigned int *flaws = &reading->tasks->flaws;

	if (!greenlet_search_sweep(search, reading->reader, sweep_deadline))
		*flaws |= PYTHON_TASKS_LATE;
	reading->tasks->has_greenlets = search->library.type;
	if (!greenlet_search_list(search, reading->reader, ASYNCIO_MAX_TASKS, &addresses) &&
	    reading->reader->reads_left)
		*flaws |= PYTHON_TASKS_TOO_MANY;
	for (size_t i = 0; i < addresses.count && has_room(reading); i++)
		add_task(reading, addresses.items[i], TASK_GREENLET);
	greenlet_search_clear(search);
}

static void allow(struct object_reader *reader, uint64_t start, uint64_t time_ns)
{
	reader->reads_left = time_ns ? SIZE_MAX : MAX_READS;
	reader->deadline = time_ns ? start + time_ns : 0;
}

void python_read_tasks(const struct python_runtime *runtime, const struct memory *memory,
		       const struct python_asyncio *asyncio,
		       const struct python_task_options *options, struct python_tasks *tasks)
{
	AUTO_READER struct object_reader reader = object_reader_of(runtime, memory, 0);
	uint64_t start = monotonic_ns();
	struct reading reading = {
		.reader = &reader,
		.libraries = { asyncio, &reading.greenlets.library },
		.tasks = tasks,
		.namer = { &reader, &tasks->strings },
		.options = options,
		.locals_deadline = start + options->time_ns * LOCALS_PERCENT / 100,
	};

	allow(&reader, start, options->time_ns * TASKS_PERCENT / 100);
	if (asyncio)
		add_tasks(&reading);
	add_greenlets(&reading, options->time_ns ? start + options->time_ns * SWEEP_PERCENT / 100
						 : UINT64_MAX);
	if (!has_room(&reading))
		tasks->flaws |= reader.is_late ? PYTHON_TASKS_LATE : PYTHON_TASKS_TOO_MANY;
	table_clear(&reading.namer.codes);
	allow(&reader, start, options->time_ns);
	if (!task_waiters_find(&reader, tasks) || !reader.reads_left)
		tasks->flaws |= PYTHON_TASKS_LACK_WAITERS;
}

const char *python_tasks_flaw_text(enum python_tasks_flaw flaw)
{
	switch (flaw) {
	case PYTHON_TASKS_LATE:
		return "reading tasks ran out of time";
	case PYTHON_TASKS_TOO_MANY:
		return "there are more tasks or frames than can be held";
	case PYTHON_TASKS_MOVING:
		return "some tasks changed whenever they were read";
	case PYTHON_TASKS_UNKNOWN_CLASS:
		return "tasks of a class that is not built like asyncio's are left out";
	case PYTHON_TASKS_LACK_WAITERS:
		return "there was no time or room to find every waiter";
	default:
		return "there was no time or room for the locals of every task";
	}
}

void python_tasks_clear(struct python_tasks *tasks)
{
	vector_for_each(task, &tasks->list)
		free_task(task);
	vector_free(&tasks->list);
	pool_clear(&tasks->strings);
	memset(tasks, 0, sizeof(*tasks));
}

const char *python_wait_name(enum python_wait how)
{
	static const char *const names[] = {
		[PYTHON_WAIT_AWAIT] = "await",   [PYTHON_WAIT_GATHER] = "gather",
		[PYTHON_WAIT_WAIT] = "wait",     [PYTHON_WAIT_WAIT_FOR] = "wait_for",
		[PYTHON_WAIT_SHIELD] = "shield", [PYTHON_WAIT_TASK_GROUP] = "TaskGroup",
		[PYTHON_WAIT_JOIN] = "join",
	};

	return names[how];
}
