#include "snapshot/waits/cycles.h"

/* A thread goes on once any of those that it waits for does. So it is stuck only if all are. The
 * groups are the strongly connected components of the stuck, found by Kosaraju's two walks. */

/* Each process has two nodes that stand for several threads, so that edges stay few. */
#define ANY_THREAD 0
#define ANY_GIL_HOLDER (-1)

/* Each is set by one pass of walks. */
enum mark {
	MAY_GO_ON = 1 << 0,
	IS_RANKED = 1 << 1,
	IS_GROUPED = 1 << 2,
	IS_PLACED = 1 << 3,
};

enum way {
	TO_AWAITED,
	TO_WAITER,
	WAY_COUNT
};

struct node {
	struct thread_id id;
	const struct thread_snapshot *thread; /* NULL if it stands for several */
	unsigned int marks;
	bool is_free;
	const struct node *group;
	const struct edge *edges[WAY_COUNT];
	const struct edge *untried; /* in the current walk */
	struct node *came_from;
};

struct edge {
	struct node *ends[WAY_COUNT];
	const struct edge *next[WAY_COUNT];
};

typedef VECTOR(struct node *) node_list;

struct graph {
	VECTOR(struct node) nodes; /* by id */
	VECTOR(struct edge) edges;
	node_list entered; /* by the last walk */
	node_list ranked;
};

static int by_id(const void *left, const void *right)
{
	const struct thread_id *first = left;
	const struct thread_id *second = right;

	return first->pid - second->pid ?: first->tid - second->tid;
}

static bool add_node(struct graph *graph, pid_t pid, pid_t tid,
		     const struct thread_snapshot *thread)
{
	return vector_push(&graph->nodes, (struct node){ .id = { pid, tid }, .thread = thread });
}

static bool add_nodes(struct graph *graph, const process_snapshots *processes)
{
	vector_for_each(process, processes) {
		if (!add_node(graph, process->pid, ANY_THREAD, NULL) ||
		    !add_node(graph, process->pid, ANY_GIL_HOLDER, NULL))
			return false;
		vector_for_each(thread, &process->threads) {
			if (thread->state != THREAD_ZOMBIE &&
			    !add_node(graph, process->pid, thread->tid, thread))
				return false;
		}
	}
	return true;
}

static bool add_edge(struct graph *graph, struct node *waiter, pid_t pid, pid_t tid)
{
	struct thread_id to = { pid, tid };
	struct node *awaited =
		bsearch(&to, graph->nodes.items, graph->nodes.count, sizeof(*awaited), by_id);

	waiter->is_free |= !awaited;
	return !awaited || vector_push(&graph->edges, (struct edge){ .ends = { awaited, waiter } });
}

static bool add_threads(struct graph *graph, struct node *any)
{
	const struct node *end = graph->nodes.items + graph->nodes.count;

	for (const struct node *node = any; node < end && node->id.pid == any->id.pid; node++) {
		if (node->thread && (any->id.tid == ANY_THREAD || node->thread->gil == GIL_HELD) &&
		    !add_edge(graph, any, node->id.pid, node->id.tid))
			return false;
	}
	return true;
}

static bool add_wait(struct graph *graph, struct node *node)
{
	const struct thread_wait *wait = &node->thread->wait;

	if (!wait->is_binding)
		return node->thread->gil != GIL_WAITING ||
		       add_edge(graph, node, node->id.pid, ANY_GIL_HOLDER);
	if (wait->tid)
		return add_edge(graph, node, wait->pid, wait->tid);
	vector_for_each(peer, &wait->peers) {
		if (!add_edge(graph, node, peer->pid, ANY_THREAD))
			return false;
	}
	return true;
}

static bool add_edges(struct graph *graph)
{
	vector_sort(&graph->nodes, by_id);
	vector_for_each(node, &graph->nodes) {
		if (!(node->thread ? add_wait(graph, node) : add_threads(graph, node)))
			return false;
	}
	for (size_t i = graph->edges.count; i--;) {
		struct edge *edge = &graph->edges.items[i];

		for (enum way way = 0; way < WAY_COUNT; way++) {
			edge->next[way] = edge->ends[!way]->edges[way];
			edge->ends[!way]->edges[way] = edge;
		}
	}
	return true;
}

/* Goes depth first through the unmarked nodes that are in the group of `start`, or like it in none.
 */
static void walk(struct graph *graph, struct node *start, enum way way, enum mark mark)
{
	struct node *node = NULL;
	struct node *next = start;

	graph->entered.count = 0;
	do {
		if (next && !(next->marks & (mark | MAY_GO_ON)) && next->group == start->group) {
			next->marks |= mark;
			next->came_from = node;
			next->untried = next->edges[way];
			graph->entered.items[graph->entered.count++] = node = next;
		}
		next = node && node->untried ? node->untried->ends[way] : NULL;
		if (next) {
			node->untried = node->untried->next[way];
		} else if (node) {
			if (mark == IS_RANKED)
				graph->ranked.items[graph->ranked.count++] = node;
			node = node->came_from;
		}
	} while (node);
}

static void group_stuck(struct graph *graph)
{
	vector_for_each(node, &graph->nodes) {
		if (node->is_free || !node->edges[TO_AWAITED])
			walk(graph, node, TO_WAITER, MAY_GO_ON);
	}
	vector_for_each(node, &graph->nodes)
		walk(graph, node, TO_AWAITED, IS_RANKED);
	for (size_t i = graph->ranked.count; i--;) {
		walk(graph, graph->ranked.items[i], TO_WAITER, IS_GROUPED);
		vector_for_each(member, &graph->entered)
			(*member)->group = graph->ranked.items[i];
	}
}

static bool add_group(struct graph *graph, struct node *first, deadlock_list *found)
{
	walk(graph, first, TO_AWAITED, IS_PLACED);
	if (!graph->entered.count ||
	    (graph->entered.count == 1 && first->edges[TO_AWAITED]->ends[TO_AWAITED] != first))
		return true;
	if (!vector_push(found, (thread_cycle){ 0 }))
		return false;
	vector_for_each(member, &graph->entered) {
		if ((*member)->thread &&
		    !vector_push(&found->items[found->count - 1], (*member)->id))
			return false;
	}
	return true;
}

static bool find_groups(struct graph *graph, deadlock_list *found)
{
	if (!add_edges(graph) || !vector_reserve(&graph->entered, graph->nodes.count) ||
	    !vector_reserve(&graph->ranked, graph->nodes.count))
		return false;
	group_stuck(graph);
	vector_for_each(node, &graph->nodes) {
		if (node->thread && !add_group(graph, node, found))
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
	vector_free(&graph.entered);
	vector_free(&graph.ranked);
	return has_room;
}
