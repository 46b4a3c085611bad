#include "python/tasks/tasks.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/marker.h"
#include "python/frames/cell.h"
#include "python/frames/line_table.h"
#include "python/objects/dict.h"
#include "python/objects/ipython.h"
#include "python/objects/object_text.h"
#include "python/tasks/await_chain.h"
#include "python/tasks/task_object.h"
#include "python/tasks/waiters.h"

#define MAX_READS 4000000
#define MAX_ATTEMPTS 4
#define MAX_COPIED_BYTES (64 << 20)
#define MAX_FRAMES 4000000

/* By when each part must be done, in percent of the time. Tasks matter more than their locals. */
#define LOCALS_PERCENT 40
#define TASKS_PERCENT 80

struct reading {
	struct object_reader *reader;
	const struct python_asyncio *asyncio;
	struct python_tasks *tasks;
	struct table codes; /* by address */
	size_t copied_bytes;
	size_t frame_count;
	const struct python_task_options *options;
	uint64_t locals_deadline;
	size_t locals_bytes;
};

struct known_code {
	struct frame frame; /* all but its place */
	int64_t bytecode_size;
	struct python_line_table lines;
	uint8_t line_bytes[];
};

/* What must read the same twice for a task to have held still. */
struct task_search {
	struct task_members members;
	struct await_chain chain;
};

/* Consumes `text`, which may be NULL. */
static const char *keep(struct reading *reading, char *text)
{
	AUTO_FREE char *consumed = text;

	if (!consumed || reading->copied_bytes > MAX_COPIED_BYTES)
		return NULL;
	reading->copied_bytes += strlen(consumed);
	return pool_string(&reading->tasks->strings, consumed);
}

static const char *keep_member(struct reading *reading, const struct object *code, size_t offset,
			       size_t limit)
{
	return keep(reading, object_text(reading->reader,
					 object_word(reading->reader, code, offset), limit));
}

static const struct known_code *learn_code(struct reading *reading, uint64_t address)
{
	struct object_reader *reader = reading->reader;
	const struct py_layout *layout = &reader->runtime->interpreter.layout;
	struct object code;
	struct object lines;
	struct py_text text;

	if (!object_load(reader, address, &code) ||
	    code.type->address != reader->runtime->interpreter.code_type ||
	    !object_load_as(reader, object_word(reader, &code, layout->code_lines), OBJECT_BYTES,
			    &lines) ||
	    !object_locate_text(reader, &lines, PY_MAX_LINE_TABLE_BYTES, &text))
		return NULL;

	struct frame frame = {
		.kind = FRAME_PYTHON,
		.name = keep_member(reading, &code, layout->code_qualname ?: layout->code_name,
				    PY_MAX_NAME_CHARACTERS),
		.short_name =
			keep_member(reading, &code, layout->code_name, PY_MAX_NAME_CHARACTERS),
		.system_name = "",
		.file = keep_member(reading, &code, layout->code_file, PY_MAX_FILE_CHARACTERS),
		.start_line = (uint32_t)object_word(reader, &code, layout->code_first_line),
	};
	if (!frame.name || !frame.short_name || !frame.file)
		return NULL;
	if (cell_is_of_kernel(frame.file))
		frame.cell = python_read_cell_number(reader, frame.file);

	size_t size = sizeof(struct known_code) + text.size;
	struct known_code *known = table_add(&reading->codes, &address, sizeof(address), size);
	if (!known)
		return NULL;
	if (!object_copy_text(reader, &lines, &text, known->line_bytes)) {
		table_remove(&reading->codes, known);
		return NULL;
	}
	reading->copied_bytes += size;
	known->frame = frame;
	known->bytecode_size = reader_is_from(reader, 11)
				       ? 2 * (int64_t)(uint32_t)object_first_word(reader, &code)
				       : INT32_MAX;
	known->lines = (struct python_line_table){ known->line_bytes, text.size, frame.start_line,
						   text.is_cut };
	return known;
}

static bool describe_opaque(struct reading *reading, const struct await_link *link,
			    struct frame *frame)
{
	const struct object_type *type = object_type_at(reading->reader, link->code);
	char name[sizeof(type->name) + sizeof("[awaitable: ]")];

	snprintf(name, sizeof(name), "[awaitable: %s]", type ? type->name : "");
	*frame = frame_named(FRAME_MARKER, pool_string(&reading->tasks->strings, name));
	return frame->name;
}

static bool describe(struct reading *reading, const struct await_link *link, struct frame *frame)
{
	const struct known_code *code =
		table_find(&reading->codes, &link->code, sizeof(link->code));

	if (!code)
		code = learn_code(reading, link->code);
	/* Up to 3.10 a frame that has not started is one instruction before the first. */
	if (!code || link->position < (reader_is_from(reading->reader, 11) ? 0 : -2) ||
	    link->position > MIN(code->bytecode_size, INT32_MAX))
		return false;

	struct python_location location = python_locate(&reading->reader->runtime->version,
							&code->lines, (int32_t)link->position);
	*frame = code->frame;
	frame->line = location.line;
	frame->column = location.column;
	return true;
}

static bool describe_chain(struct reading *reading, const struct await_chain *chain,
			   struct python_task *task)
{
	task->frames.count = 0;
	task->innermost_frame = 0;
	vector_for_each(link, &chain->links) {
		struct frame frame;

		if (!(link->frame ? describe : describe_opaque)(reading, link, &frame))
			return false;
		if (!equals(frame.short_name, "__await__") ||
		    !ends_with(frame.file, "asyncio/futures.py")) {
			task->innermost_frame = link->frame;
			task->innermost_index = task->frames.count;
		}
		frame.address = link->frame ? task->frames.count + 1 : 0;
		if (!vector_push(&task->frames, frame))
			return false;
	}
	return !chain->is_cut || vector_push(&task->frames, *marker_frame(CAUSE_PYTHON_DEPTH));
}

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

static bool take_snapshot(const struct reading *reading, uint64_t task, enum task_kind kind,
			  struct task_search *search)
{
	search->members = task_members_of(reading->reader, reading->asyncio, task, kind);

	struct await_start start = { task, search->members.coroutine, search->members.awaited,
				     reading->options->max_depth };
	return await_chain_read(reading->reader, &start, &search->chain);
}

/* An opaque coroutine does not tell its state, but its task does. */
static enum await_state state_of(const struct reading *reading, uint64_t task, enum task_kind kind,
				 const struct task_search *search)
{
	if (search->chain.state != AWAIT_OPAQUE || search->members.awaited)
		return search->chain.state;
	if (task_is_running(reading->reader, reading->asyncio, task))
		return AWAIT_RUNNING;
	return task_is_done(reading->reader, task, kind) ? AWAIT_FINISHED : AWAIT_OPAQUE;
}

/* Whatever is read between two equal snapshots belongs to both. */
static bool read_still(struct reading *reading, struct python_task *task, enum task_kind kind,
		       enum await_state *state)
{
	struct task_search before = { 0 };
	struct task_search after = { 0 };
	bool is_still = take_snapshot(reading, task->address, kind, &before);

	*state = state_of(reading, task->address, kind, &before);
	task->name =
		keep(reading, task_name_of(reading->reader, reading->asyncio, task->address, kind));
	is_still = is_still && task->name && describe_chain(reading, &before.chain, task) &&
		   read_locals(reading, &before.chain, task) &&
		   take_snapshot(reading, task->address, kind, &after) &&
		   before.members.awaited == after.members.awaited &&
		   before.members.coroutine == after.members.coroutine &&
		   await_chain_equals(&before.chain, &after.chain);
	task->awaited = before.members.awaited;
	task->root_frame = before.chain.root_frame;
	if (*state == AWAIT_RUNNING)
		task->frames.count = 0;
	/* It has been freed since it was listed. */
	if (!before.members.coroutine) {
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
	       reading->copied_bytes <= MAX_COPIED_BYTES;
}

static void add_task(struct reading *reading, uint64_t address, enum task_kind kind)
{
	struct python_task task = { .address = address };
	enum await_state state = AWAIT_OPAQUE;
	bool is_still = false;

	for (int i = 0; i < MAX_ATTEMPTS && !is_still; i++)
		is_still = read_still(reading, &task, kind, &state);

	if (state == AWAIT_RUNNING)
		task.state = PYTHON_TASK_RUNNING;
	else if (state == AWAIT_NOT_STARTED)
		task.state = PYTHON_TASK_NOT_STARTED;
	else
		task.state = task.awaited ? PYTHON_TASK_WAITING : PYTHON_TASK_READY;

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

	if (!asyncio_list_tasks(reader, reading->asyncio, &addresses) && reader->reads_left)
		*flaws |= addresses.count >= ASYNCIO_MAX_TASKS ? PYTHON_TASKS_TOO_MANY
							       : PYTHON_TASKS_MOVING;
	if (reading->asyncio->lacks_register)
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
	if (!has_room(reading))
		*flaws |= reader->is_late ? PYTHON_TASKS_LATE : PYTHON_TASKS_TOO_MANY;
	table_clear(&seen);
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
		.asyncio = asyncio,
		.tasks = tasks,
		.options = options,
		.locals_deadline = start + options->time_ns * LOCALS_PERCENT / 100,
	};

	allow(&reader, start, options->time_ns * TASKS_PERCENT / 100);
	add_tasks(&reading);
	table_clear(&reading.codes);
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
	};

	return names[how];
}
