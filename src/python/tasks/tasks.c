#include "python/tasks/tasks.h"

#include "base/marker.h"
#include "python/frames/line_table.h"
#include "python/objects/dict.h"
#include "python/objects/object_text.h"
#include "python/tasks/await_chain.h"
#include "python/tasks/waiters.h"

#define MAX_READS 4000000
#define MAX_ATTEMPTS 4
#define MAX_COPIED_BYTES (64 << 20)

struct thread_stacks {
	struct object_reader *reader;
	const struct python_asyncio *asyncio;
	struct python_tasks *tasks;
	struct table codes; /* by address */
	size_t copied_bytes;
};

struct known_code {
	struct frame frame; /* all but its place */
	int64_t bytecode_size;
	struct python_line_table lines;
	uint8_t line_bytes[];
};

/* What must read the same twice for a task to have held still. */
struct task_search {
	uint64_t coroutine;
	uint64_t awaited;
	struct await_chain chain;
};

/* Consumes `text`, which may be NULL. */
static const char *keep(struct thread_stacks *thread_stacks, char *text)
{
	AUTO_FREE char *consumed = text;

	if (!consumed || thread_stacks->copied_bytes > MAX_COPIED_BYTES)
		return NULL;
	thread_stacks->copied_bytes += strlen(consumed);
	return pool_string(&thread_stacks->tasks->strings, consumed);
}

static const char *keep_member(struct thread_stacks *thread_stacks, const struct object *code,
			       size_t offset, size_t limit)
{
	return keep(thread_stacks,
		    object_text(thread_stacks->reader,
				object_word(thread_stacks->reader, code, offset), limit));
}

static const struct known_code *learn_code(struct thread_stacks *thread_stacks, uint64_t address)
{
	struct object_reader *reader = thread_stacks->reader;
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
		.name = keep_member(thread_stacks, &code, layout->code_qualname,
				    PY_MAX_NAME_CHARACTERS),
		.short_name = keep_member(thread_stacks, &code, layout->code_name,
					  PY_MAX_NAME_CHARACTERS),
		.system_name = "",
		.file = keep_member(thread_stacks, &code, layout->code_file,
				    PY_MAX_FILE_CHARACTERS),
		.start_line = (uint32_t)object_word(reader, &code, layout->code_first_line),
	};
	if (!frame.name || !frame.short_name || !frame.file)
		return NULL;

	size_t size = sizeof(struct known_code) + text.size;
	struct known_code *known =
		table_add(&thread_stacks->codes, &address, sizeof(address), size);
	if (!known)
		return NULL;
	if (!object_copy_text(reader, &lines, &text, known->line_bytes)) {
		table_remove(&thread_stacks->codes, known);
		return NULL;
	}
	thread_stacks->copied_bytes += size;
	known->frame = frame;
	known->bytecode_size = 2 * (int64_t)(uint32_t)object_first_word(reader, &code);
	known->lines = (struct python_line_table){ known->line_bytes, text.size, frame.start_line,
						   text.is_cut };
	return known;
}

static struct frame marker(const char *name)
{
	return (struct frame){ .kind = FRAME_MARKER,
			       .name = name,
			       .short_name = name,
			       .system_name = "",
			       .file = "" };
}

static bool describe(struct thread_stacks *thread_stacks, const struct await_link *link,
		     struct frame *frame)
{
	const struct known_code *code =
		table_find(&thread_stacks->codes, &link->code, sizeof(link->code));

	if (!code)
		code = learn_code(thread_stacks, link->code);
	if (!code || link->position < 0 || link->position > MIN(code->bytecode_size, INT32_MAX))
		return false;

	struct python_location location = python_locate(&thread_stacks->reader->runtime->version,
							&code->lines, (int32_t)link->position);
	*frame = code->frame;
	frame->line = location.line;
	frame->column = location.column;
	return true;
}

static bool describe_chain(struct thread_stacks *thread_stacks, const struct await_chain *chain,
			   struct python_task *task)
{
	task->frames.count = 0;
	task->innermost_frame = 0;
	vector_for_each(link, &chain->links) {
		struct frame frame;

		if (!describe(thread_stacks, link, &frame) || !vector_push(&task->frames, frame))
			return false;
		task->innermost_frame = link->frame;
	}
	return !chain->is_cut ||
	       vector_push(&task->frames, marker(cause_marker(CAUSE_PYTHON_DEPTH)));
}

static bool take_snapshot(const struct thread_stacks *thread_stacks, uint64_t task,
			  struct task_search *search)
{
	search->awaited =
		reader_word(thread_stacks->reader, task + thread_stacks->asyncio->task_awaited);
	search->coroutine =
		reader_word(thread_stacks->reader, task + thread_stacks->asyncio->task_coroutine);
	return await_chain_read(thread_stacks->reader, search->coroutine, &search->chain);
}

/* Whatever is read between two equal snapshots belongs to both. */
static bool read_still(struct thread_stacks *thread_stacks, struct python_task *task,
		       enum await_state *state)
{
	struct task_search before = { 0 };
	struct task_search after = { 0 };
	bool is_still = take_snapshot(thread_stacks, task->address, &before);

	task->name = keep(thread_stacks, asyncio_task_name(thread_stacks->reader,
							   thread_stacks->asyncio, task->address));
	is_still = is_still && task->name && describe_chain(thread_stacks, &before.chain, task) &&
		   take_snapshot(thread_stacks, task->address, &after) &&
		   before.awaited == after.awaited && before.coroutine == after.coroutine &&
		   await_chain_equals(&before.chain, &after.chain);
	*state = before.chain.state;
	task->awaited = before.awaited;
	task->root_frame =
		*state == AWAIT_FOREIGN
			? 0
			: before.coroutine + thread_stacks->reader->layout.generator_frame;
	/* It has been freed since it was listed. */
	if (!before.coroutine) {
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
}

static void add_task(struct thread_stacks *thread_stacks, uint64_t address)
{
	struct python_task task = { .address = address };
	enum await_state state = AWAIT_FOREIGN;
	bool is_still = false;

	for (int i = 0; i < MAX_ATTEMPTS && !is_still; i++)
		is_still = read_still(thread_stacks, &task, &state);

	if (state == AWAIT_RUNNING)
		task.state = PYTHON_TASK_RUNNING;
	else if (state == AWAIT_NOT_STARTED)
		task.state = PYTHON_TASK_NOT_STARTED;
	else
		task.state = task.awaited ? PYTHON_TASK_WAITING : PYTHON_TASK_READY;

	/* Of a foreign coroutine that awaits nothing, nobody can tell whether it has finished. */
	bool is_over = state == AWAIT_FINISHED || (state == AWAIT_FOREIGN && !task.awaited);
	if (is_still && !is_over && vector_push(&thread_stacks->tasks->list, task))
		return;
	thread_stacks->tasks->is_incomplete |= !is_still || !is_over;
	free_task(&task);
}

void python_read_tasks(const struct python_runtime *runtime, const struct memory *memory,
		       const struct python_asyncio *asyncio, struct python_tasks *tasks)
{
	AUTO_READER struct object_reader reader = object_reader_of(runtime, memory, MAX_READS);
	AUTO_ADDRESSES object_addresses addresses = { 0 };
	struct thread_stacks thread_stacks = { .reader = &reader,
					       .asyncio = asyncio,
					       .tasks = tasks };
	struct table seen = { 0 };

	tasks->is_incomplete = !asyncio_list_tasks(&reader, asyncio, &addresses);
	vector_for_each(address, &addresses) {
		struct object object;

		/* One that moves from one register to another can be in both. */
		if (table_find(&seen, address, sizeof(*address)) ||
		    !table_add(&seen, address, sizeof(*address), 0) ||
		    !object_load(&reader, *address, &object))
			continue;
		if (asyncio_is_task(&reader, &object))
			add_task(&thread_stacks, *address);
		else if (object.type->kind == OBJECT_OTHER &&
			 dict_attribute(&reader, *address, "_loop"))
			tasks->foreign_count++;
	}
	table_clear(&seen);
	table_clear(&thread_stacks.codes);
	if (!task_waiters_find(&reader, tasks) || !reader.reads_left)
		tasks->is_incomplete = true;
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
