#include "snapshot/waits/cycles.h"

/* A thread goes on once any of those that it waits for does. So it is stuck only if all are. */

enum mark {
	MAY_GO_ON = 1 << 0,
	IS_AWAITED = 1 << 1,
	IS_PLACED = 1 << 2, /* in a group, or found to be in none */
	IS_AHEAD = 1 << 3,  /* of the thread whose group is sought */
	IS_BEHIND = 1 << 4,
};

struct node {
	struct thread_id id;
	const struct thread_snapshot *thread;
	unsigned int marks;
};

struct edge {
	struct node *waiter;
	struct node *awaited;
};

struct graph {
	VECTOR(struct node) nodes; /* by id */
	VECTOR(struct edge) edges;
};

static int by_id(const void *left, const void *right)
{
	const struct thread_id *first = left;
	const struct thread_id *second = right;

	return first->pid - second->pid ?: first->tid - second->tid;
}

static bool add_nodes(struct graph *graph, const process_snapshots *processes)
{
	vector_for_each(process, processes) {
		vector_for_each(thread, &process->threads) {
			struct node node = { { process->pid, thread->tid }, thread, 0 };

			if (thread->state != THREAD_ZOMBIE && !vector_push(&graph->nodes, node))
				return false;
		}
	}
	return true;
}

/* With a `tid` of 0, to each thread of the process that could end the wait. */
static bool add_edges(struct graph *graph, struct node *waiter, struct thread_id to)
{
	bool needs_gil = !waiter->thread->wait.is_binding;
	size_t count_before = graph->edges.count;

	for (size_t i = vector_count_while(node, &graph->nodes, by_id(node, &to) < 0);
	     i < graph->nodes.count; i++) {
		struct node *node = &graph->nodes.items[i];

		if (node->id.pid != to.pid || (to.tid && node->id.tid != to.tid))
			break;
		if ((!needs_gil || node->thread->gil == GIL_HELD) &&
		    !vector_push(&graph->edges, (struct edge){ waiter, node }))
			return false;
	}
	if (graph->edges.count == count_before)
		waiter->marks |= MAY_GO_ON;
	return true;
}

static bool add_wait(struct graph *graph, struct node *node)
{
	const struct thread_wait *wait = &node->thread->wait;

	if (!wait->is_binding && node->thread->gil == GIL_WAITING)
		return add_edges(graph, node, (struct thread_id){ node->id.pid, 0 });
	if (wait->is_binding && wait->tid)
		return add_edges(graph, node, (struct thread_id){ wait->pid, wait->tid });
	if (!wait->is_binding || !wait->peers.count)
		node->marks |= MAY_GO_ON;
	for (size_t i = 0; i < wait->peers.count && !(node->marks & MAY_GO_ON); i++) {
		if (!add_edges(graph, node, (struct thread_id){ wait->peers.items[i].pid, 0 }))
			return false;
	}
	return true;
}

static void spread(struct graph *graph, enum mark mark, bool to_waiters)
{
	for (bool has_spread = true; has_spread;) {
		has_spread = false;
		vector_for_each(edge, &graph->edges) {
			struct node *from = to_waiters ? edge->awaited : edge->waiter;
			struct node *to = to_waiters ? edge->waiter : edge->awaited;

			has_spread |= (from->marks & ~to->marks & mark) != 0;
			to->marks |= from->marks & mark;
		}
	}
}

static void keep_stuck(struct graph *graph)
{
	size_t kept = 0;

	spread(graph, MAY_GO_ON, true);
	vector_for_each(edge, &graph->edges) {
		if (edge->waiter->marks & MAY_GO_ON)
			continue;
		edge->awaited->marks |= IS_AWAITED;
		graph->edges.items[kept++] = *edge;
	}
	graph->edges.count = kept;
}

/* One of the group that has not been placed: preferably one that `last` waits for. */
static struct node *next_member(const struct graph *graph, const struct node *last)
{
	struct node *next = NULL;

	vector_for_each(edge, &graph->edges) {
		if ((edge->awaited->marks & (IS_AHEAD | IS_BEHIND | IS_PLACED)) !=
		    (IS_AHEAD | IS_BEHIND))
			continue;
		if (edge->waiter == last)
			return edge->awaited;
		next = next ?: edge->awaited;
	}
	return next;
}

static bool add_group(struct graph *graph, struct node *first, deadlock_list *found)
{
	vector_for_each(edge, &graph->edges) {
		edge->waiter->marks &= ~(unsigned int)(IS_AHEAD | IS_BEHIND);
		edge->awaited->marks &= ~(unsigned int)(IS_AHEAD | IS_BEHIND);
	}
	vector_for_each(edge, &graph->edges)
		edge->awaited->marks |= edge->waiter == first ? IS_AHEAD : 0;
	spread(graph, IS_AHEAD, false);
	if (!(first->marks & IS_AHEAD))
		return true;
	first->marks |= IS_BEHIND;
	spread(graph, IS_BEHIND, true);
	if (!vector_push(found, (thread_cycle){ 0 }))
		return false;
	for (struct node *node = first; node; node = next_member(graph, node)) {
		node->marks |= IS_PLACED;
		if (!vector_push(&found->items[found->count - 1], node->id))
			return false;
	}
	return true;
}

static bool find_groups(struct graph *graph, deadlock_list *found)
{
	vector_sort(&graph->nodes, by_id);
	vector_for_each(node, &graph->nodes) {
		if (!add_wait(graph, node))
			return false;
	}
	keep_stuck(graph);
	vector_for_each(node, &graph->nodes) {
		if ((node->marks & (IS_AWAITED | IS_PLACED)) == IS_AWAITED &&
		    !add_group(graph, node, found))
			return false;
	}
	return true;
}

bool cycles_find(const struct snapshot *snapshot, deadlock_list *found)
{
	struct graph graph = { 0 };
	bool has_room = add_nodes(&graph, &snapshot->processes) &&
			add_nodes(&graph, &snapshot->awaited) && find_groups(&graph, found);

	vector_free(&graph.nodes);
	vector_free(&graph.edges);
	return has_room;
}
