#include "process/children.h"

static int by_waiter(const void *left, const void *right)
{
	const struct child_link *first = left;
	const struct child_link *second = right;

	return first->waiter - second->waiter ?: first->pid - second->pid;
}

static bool add_link(struct children *children, struct child_link link)
{
	return !link.waiter || vector_push(&children->links, link);
}

static void list_all(struct children *children)
{
	pid_list pids = { 0 };
	struct error *error = procfs_list_processes(&pids);
	struct process_status status;

	children->is_listed = true;
	children->is_cut = error != NULL;
	vector_for_each(pid, &pids) {
		children->is_cut |=
			procfs_status(*pid, &status) &&
			!(add_link(children, (struct child_link){ status.parent, *pid, false }) &&
			  add_link(children, (struct child_link){ status.tracer, *pid, true }));
	}
	vector_sort(&children->links, by_waiter);
	vector_free(&pids);
	error_free(error);
}

static size_t count_below(struct children *children, pid_t waiter)
{
	if (!children->is_listed)
		list_all(children);
	return vector_count_while(link, &children->links, link->waiter < waiter);
}

bool children_find(struct children *children, pid_t pid, pid_t known_as, pid_list *found)
{
	struct process_status parent;

	if (!procfs_status(pid, &parent))
		return false;
	for (size_t i = count_below(children, pid); i < count_below(children, pid + 1); i++) {
		const struct child_link *link = &children->links.items[i];

		if (!link->is_traced && procfs_is_child(link->pid, &parent, known_as) &&
		    !vector_push(found, link->pid))
			return false;
	}
	return !children->is_cut;
}

bool children_are_traced_by(struct children *children, pid_t tid)
{
	for (size_t i = count_below(children, tid); i < count_below(children, tid + 1); i++) {
		if (children->links.items[i].is_traced)
			return true;
	}
	return false;
}

void children_clear(struct children *children)
{
	vector_free(&children->links);
}
