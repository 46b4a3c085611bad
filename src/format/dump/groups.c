#include "format/dump/groups.h"

typedef VECTOR(char) key_bytes;

struct gathering {
	dump_groups *groups;
	bool lists_all;
	struct pool keys; /* numbered like the groups */
	key_bytes key;
};

static bool add_text(key_bytes *key, const char *text)
{
	return vector_append(key, text, strlen(text) + 1);
}

const char *dump_shared_value(const struct dump_item *item, const char *value,
			      char buffer[MAX_SHARED_VALUE])
{
	const char *quoted = item->thread && *value == '<' ? strstr(value, " '") : NULL;
	const char *name = quoted ? quoted + strlen(" '") : NULL;

	if (!name || name - value > MAX_SHARED_VALUE || !starts_with(name, item->thread->name) ||
	    !equals(name + strlen(item->thread->name), "'>"))
		return value;
	snprintf(buffer, MAX_SHARED_VALUE, "%.*s>", (int)(quoted - value), value);
	return buffer;
}

static bool add_frame(key_bytes *key, const struct dump_item *item, const struct frame *frame)
{
	const python_locals *locals = snapshot_locals(item->locals, frame);
	size_t numbers[] = { frame->kind, frame->line, frame->is_inlined,
			     locals ? locals->count : 0 };
	size_t size = sizeof(numbers);
	char buffer[MAX_SHARED_VALUE];
	bool added = vector_append(key, (const char *)numbers, size) &&
		     add_text(key, frame->name) && add_text(key, frame->file) &&
		     add_text(key, frame->module ? frame->module->path : "");

	for (size_t i = 0; added && locals && i < locals->count; i++)
		added = add_text(key, locals->items[i].name) &&
			add_text(key, dump_shared_value(item, locals->items[i].value, buffer));
	return added;
}

static bool took_signal(const struct dump_item *item)
{
	return item->thread && item->thread->took_signal;
}

/* Items of different kinds are not grouped, whatever their stacks. */
static const char *kind_of(const struct dump_item *item)
{
	if (took_signal(item))
		return "signalled";
	return item->task && item->task->is_greenlet ? "greenlet" : "";
}

static struct error *add_item(struct gathering *gathering, const struct dump_item *item)
{
	dump_groups *groups = gathering->groups;
	size_t number = groups->count;

	if (!gathering->lists_all) {
		gathering->key.count = 0;
		if (!add_text(&gathering->key, kind_of(item)))
			return error_oom();
		for (size_t i = 0; i < item->frame_count; i++) {
			if (!add_frame(&gathering->key, item, &item->frames[i]))
				return error_oom();
		}
		number = pool_intern(&gathering->keys, gathering->key.items, gathering->key.count);
	}
	if (number == POOL_FAILED ||
	    (number == groups->count && !vector_push(groups, (dump_group){ 0 })))
		return error_oom();
	return vector_push(&groups->items[number], *item) ? NULL : error_oom();
}

static struct error *add_threads(struct gathering *gathering,
				 const struct process_snapshot *process)
{
	vector_for_each(thread, &process->threads)
		TRY(add_item(gathering,
			     &(struct dump_item){ process, thread, NULL, thread->frames.items,
						  thread->frames.count, &thread->locals }));
	return NULL;
}

static struct error *add_tasks(struct gathering *gathering, const struct process_snapshot *process)
{
	vector_for_each(task, &process->tasks.list)
		TRY(add_item(gathering,
			     &(struct dump_item){ process, NULL, task, task->frames.items,
						  task->frames.count, &task->locals }));
	return NULL;
}

static int by_name(const void *left, const void *right)
{
	const struct dump_item *first = left;
	const struct dump_item *second = right;

	if (first->process != second->process)
		return first->process->pid - second->process->pid;
	return first->thread ? first->thread->tid - second->thread->tid
			     : strverscmp(first->task->name, second->task->name);
}

static int by_first_name(const void *left, const void *right)
{
	return by_name(((const dump_group *)left)->items, ((const dump_group *)right)->items);
}

static int by_rarity(const void *left, const void *right)
{
	const dump_group *first = left;
	const dump_group *second = right;

	if (took_signal(first->items) != took_signal(second->items))
		return took_signal(first->items) ? -1 : 1;
	if (first->count != second->count)
		return first->count < second->count ? -1 : 1;
	return by_first_name(left, right);
}

struct error *dump_groups_gather(const struct snapshot *snapshot, bool of_tasks, bool lists_all,
				 dump_groups *groups)
{
	struct gathering gathering = { .groups = groups, .lists_all = lists_all };
	struct error *error = NULL;

	vector_for_each(process, &snapshot->processes)
		error = error ?: (of_tasks ? add_tasks : add_threads)(&gathering, process);
	pool_clear(&gathering.keys);
	vector_free(&gathering.key);
	if (error)
		return error;
	vector_for_each(group, groups)
		vector_sort(group, by_name);
	vector_sort(groups, by_rarity);
	return NULL;
}

void dump_groups_clear(dump_groups *groups)
{
	vector_for_each(group, groups)
		vector_free(group);
	vector_free(groups);
}
