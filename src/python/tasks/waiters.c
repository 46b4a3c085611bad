#include "python/tasks/waiters.h"

#include "python/objects/dict.h"
#include "python/objects/object_text.h"
#include "python/tasks/greenlet_waiters.h"
#include "python/tasks/task_object.h"
#include "python/tasks/variables.h"

/* Only 3.14 and later record who waits, and not in what way. So this follows the objects with
 * which asyncio's own functions do their waiting, which are the same in every version. */

#define MAX_NESTING 8
#define FUTURES_GLANCED_AT 8

struct search {
	struct object_reader *reader;
	struct python_tasks *tasks;
	struct table indexes; /* by the task's address */
	bool has_found_task;  /* without `tasks`, this is all that is asked */
	bool failed;
};

/* What the future that shield() returned stands for; 0 for any other future. */
static uint64_t shielded_by(struct object_reader *reader, const struct object *future)
{
	AUTO_ADDRESSES object_addresses callbacks = { 0 };
	struct object function;

	future_read_callbacks(reader, future, &callbacks);
	vector_for_each(callback, &callbacks) {
		if (object_load(reader, *callback, &function) &&
		    function_is_named(reader, &function, "shield.<locals>._outer_done_callback"))
			return closure_variable(reader, &function, "inner");
	}
	return 0;
}

static void add_waiter(struct search *search, struct python_task *task, struct python_waiter waiter)
{
	size_t count = task->waiters.count;

	/* gather() accepts the same task twice. */
	if (count && task->waiters.items[count - 1].task == waiter.task &&
	    task->waiters.items[count - 1].how == waiter.how)
		return;
	if (!vector_push(&task->waiters, waiter))
		search->failed = true;
}

static void follow(struct search *search, uint64_t address, struct python_waiter waiter, int depth);

static void follow_each(struct search *search, uint64_t container, struct python_waiter waiter,
			int depth)
{
	AUTO_ADDRESSES object_addresses futures = { 0 };

	object_items_at(search->reader, container,
			search->tasks ? ASYNCIO_MAX_TASKS : FUTURES_GLANCED_AT, &futures);
	for (size_t i = 0; i < futures.count && !search->has_found_task; i++)
		follow(search, futures.items[i], waiter, depth);
}

/* From a future that is waited for to the tasks behind it. */
static void follow(struct search *search, uint64_t address, struct python_waiter waiter, int depth)
{
	struct object_reader *reader = search->reader;
	const size_t *index =
		search->tasks ? table_find(&search->indexes, &address, sizeof(address)) : NULL;
	struct object future;

	if (depth == MAX_NESTING || !object_load(reader, address, &future) ||
	    !(index || object_inherits(reader, &future, "_asyncio.Future") ||
	      object_inherits(reader, &future, "Future")))
		return;
	if (index) {
		add_waiter(search, &search->tasks->list.items[*index], waiter);
	} else if (!search->tasks && task_kind_of(reader, &future) != TASK_NONE) {
		search->has_found_task = true;
	} else if (equals(future.type->name, "_GatheringFuture")) {
		waiter.how = PYTHON_WAIT_GATHER;
		follow_each(search, dict_attribute(reader, address, "_children"), waiter,
			    depth + 1);
	} else {
		waiter.how = PYTHON_WAIT_SHIELD;
		follow(search, shielded_by(reader, &future), waiter, depth + 1);
	}
}

static bool is_inside(const struct python_task *task, const char *function)
{
	if (!task->innermost_frame)
		return false;

	const struct frame *innermost = &task->frames.items[task->innermost_index];
	return equals(innermost->name, function) && ends_with(innermost->file, "asyncio/tasks.py");
}

static void find_awaited(struct search *search, const struct python_task *task, size_t index)
{
	struct object_reader *reader = search->reader;

	if (task->state != PYTHON_TASK_WAITING)
		return;
	/* These await a future of their own, which a callback or a timer completes. */
	if (is_inside(task, "_wait"))
		follow_each(search, frame_variable(reader, task->innermost_frame, "fs"),
			    (struct python_waiter){ index, PYTHON_WAIT_WAIT }, 0);
	else if (is_inside(task, "wait_for") || is_inside(task, "_cancel_and_wait"))
		follow(search, frame_variable(reader, task->innermost_frame, "fut"),
		       (struct python_waiter){ index, PYTHON_WAIT_WAIT_FOR }, 0);
	else
		follow(search, task->awaited, (struct python_waiter){ index, PYTHON_WAIT_AWAIT },
		       0);
}

/* A group gives each of its tasks one of its methods as a callback. */
static void find_group(struct search *search, struct python_task *task)
{
	struct object_reader *reader = search->reader;
	AUTO_ADDRESSES object_addresses callbacks = { 0 };
	struct object object;
	struct object group;

	if (object_load(reader, task->address, &object))
		future_read_callbacks(reader, &object, &callbacks);
	vector_for_each(callback, &callbacks) {
		if (!callback_load_owner(reader, *callback, &group) ||
		    !object_inherits(reader, &group, "TaskGroup"))
			continue;

		uint64_t parent = dict_attribute(reader, group.address, "_parent_task");
		const size_t *index = table_find(&search->indexes, &parent, sizeof(parent));
		if (index)
			add_waiter(search, task,
				   (struct python_waiter){ *index, PYTHON_WAIT_TASK_GROUP });
	}
}

static void find_joiners(struct search *search, struct python_task *greenlet)
{
	AUTO_ADDRESSES object_addresses waiters = { 0 };

	greenlet_list_waiters(search->reader, greenlet->address, &waiters);
	vector_for_each(address, &waiters) {
		const size_t *index = table_find(&search->indexes, address, sizeof(*address));

		if (index)
			add_waiter(search, greenlet,
				   (struct python_waiter){ *index, PYTHON_WAIT_JOIN });
	}
}

bool task_waiters_find(struct object_reader *reader, struct python_tasks *tasks)
{
	struct search search = { .reader = reader, .tasks = tasks };

	for (size_t i = 0; i < tasks->list.count && !search.failed; i++) {
		const uint64_t *address = &tasks->list.items[i].address;
		size_t *index =
			table_add(&search.indexes, address, sizeof(*address), sizeof(*index));

		if (index)
			*index = i;
		search.failed = !index;
	}
	for (size_t i = 0; i < tasks->list.count && !search.failed && reader->reads_left; i++) {
		if (tasks->list.items[i].is_greenlet) {
			find_joiners(&search, &tasks->list.items[i]);
			continue;
		}
		find_awaited(&search, &tasks->list.items[i], i);
		find_group(&search, &tasks->list.items[i]);
	}
	table_clear(&search.indexes);
	return !search.failed;
}

static bool is_closing_group(const struct python_task *task)
{
	if (!task->innermost_frame || !task->awaited)
		return false;

	const struct frame *innermost = &task->frames.items[task->innermost_index];
	return ends_with(innermost->file, "asyncio/taskgroups.py") ||
	       (ends_with(innermost->file, "anyio/_backends/_asyncio.py") &&
		equals(innermost->short_name, "__aexit__"));
}

bool task_waits_for_tasks(struct object_reader *reader, const struct python_task *task)
{
	struct search search = { .reader = reader };

	find_awaited(&search, task, 0);
	return search.has_found_task || is_closing_group(task);
}
