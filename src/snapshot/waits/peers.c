#include "snapshot/waits/peers.h"

#include "base/clock.h"
#include "base/file.h"
#include "process/file_locks.h"
#include "process/procfs.h"
#include "process/worker.h"
#include "snapshot/waits/wakeups.h"

#define MAX_FOLLOWED_PROCESSES 64
#define SEARCH_TIMEOUT_NS NS_PER_SECOND
#define MAX_SEARCH_CPU_NS (3 * NS_PER_SECOND)

struct waiter {
	pid_t pid;
	struct thread_snapshot thread; /* only its ids, its call and its wait */
	struct open_file files[MAX_LISTED_DESCRIPTORS];
	bool is_python; /* false if unknown */
};

struct search {
	struct job job;
	VECTOR(struct waiter) waiters; /* the snapshot's, and then those that were followed */
	size_t given_count;
	struct table seen; /* the ids of the snapshot's processes, and of those that were tried */
	struct open_files files;
	struct children children;
};

static bool add_peer(struct thread_wait *wait, pid_t pid, int fd)
{
	struct wait_peer peer = { .pid = pid, .fd = fd };

	if (thread_wait_find_peer(wait, pid))
		return true;
	procfs_name(pid, peer.name, sizeof(peer.name));
	return vector_push(&wait->peers, peer);
}

/* Each of these three gives whether the peers that it has added are all that there can be. */

static bool find_children(struct children *all, struct waiter *waiter)
{
	if (children_are_traced_by(all, waiter->thread.tid) ||
	    children_are_traced_by(all, waiter->pid))
		return false;

	pid_list children = { 0 };
	bool is_whole = children_find(all, waiter->pid, waiter->thread.call.needs.child, &children);

	waiter->thread.wait.kind = WAIT_PROCESS;
	vector_for_each(child, &children)
		is_whole &= add_peer(&waiter->thread.wait, *child, -1);
	vector_free(&children);
	return is_whole;
}

static bool find_other_ends(struct open_files *files, struct waiter *waiter)
{
	const struct call_needs *needs = &waiter->thread.call.needs;
	struct thread_wait *wait = &waiter->thread.wait;
	bool is_whole = true;

	wait->kind = WAIT_PIPE;
	for (size_t i = 0; i < needs->descriptor_count; i++) {
		bool writes = needs->descriptors[i].is_for_writing;
		const struct open_file *other;

		/* The kernel lets a writer sleep only on a pipe that has no room. */
		wait->is_pipe_full |= writes;
		for (size_t left = open_files_find(files, &waiter->files[i], &other); left;
		     left--, other++) {
			if (open_file_allows(other, !writes))
				is_whole &= add_peer(wait, other->pid, other->fd);
		}
		/* Anyone may yet open one that has a name. */
		is_whole &= !waiter->files[i].device;
	}
	return is_whole && open_files_cover(files, waiter->pid);
}

static bool find_lock_holders(struct open_files *files, struct waiter *waiter)
{
	struct lock_request request;
	const struct open_file *other;
	bool is_whole = true;

	waiter->thread.wait.kind = WAIT_FILE_LOCK;
	if (!lock_request_read(waiter->pid, waiter->files, &waiter->thread.call.needs, &request))
		return false;
	for (size_t left = open_files_find(files, waiter->files, &other); left; left--, other++) {
		if (lock_request_is_blocked_by(&request, other))
			is_whole &= add_peer(&waiter->thread.wait, other->pid, other->fd);
	}
	lock_request_clear(&request);
	return is_whole && open_files_cover(files, waiter->pid);
}

/* Voids the needs unless they are all of a kind whose peers can be found. */
static void identify_files(struct open_files *files, struct waiter *waiter)
{
	struct call_needs *needs = &waiter->thread.call.needs;

	for (size_t i = 0; needs->kind && i < needs->descriptor_count; i++) {
		struct open_file *file = &waiter->files[i];

		if (!open_file_identify(waiter->thread.tid, needs->descriptors[i].fd, file) ||
		    (needs->kind == NEEDS_DESCRIPTORS && !file->is_pipe) ||
		    !open_files_want(files, file))
			needs->kind = NEEDS_OTHER;
	}
}

static bool has_run(const struct thread_snapshot *thread)
{
	struct process_status status;

	return !procfs_status(thread->tid, &status) || !status.is_sleeping ||
	       status.switches != thread->switches;
}

static void find_peers(struct search *search, struct waiter *waiter)
{
	const struct system_call *call = &waiter->thread.call;
	struct thread_wait *wait = &waiter->thread.wait;
	bool is_whole = false;

	if (procfs_thread_is_frozen(waiter->thread.tid))
		return;
	if (call->needs.kind == NEEDS_CHILD)
		is_whole = find_children(&search->children, waiter);
	else if (call->needs.kind == NEEDS_DESCRIPTORS)
		is_whole = find_other_ends(&search->files, waiter);
	else if (call->needs.kind)
		is_whole = find_lock_holders(&search->files, waiter);
	/* A pipe keeps its ends, but a lock or a child may be another's by now. */
	if (wait->kind != WAIT_PIPE && wait->peers.count && has_run(&waiter->thread))
		vector_free(&wait->peers);
	wait->pid = wait->peers.count == 1 ? wait->peers.items->pid : 0;
	wait->is_binding =
		is_whole && wait->peers.count && call->timeout <= TIMEOUT_NONE &&
		!signal_may_end_wait(&search->children, waiter->pid, waiter->is_python, call, wait);
}

static bool refuse_read(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	(void)memory, (void)address, (void)buffer, (void)size;
	return false;
}

/* Nobody named this process, so its memory is not read. The file has the call's number and then its
 * arguments, or "running". */
static bool read_call(pid_t pid, struct system_call *call)
{
	static const enum user_register registers[] = SYSTEM_CALL_ARGUMENTS;
	AUTO_FREE char *text = read_kernel_file(NULL, "/proc/%d/syscall", pid);
	struct thread_detail detail = { .record.tid = (uint32_t)pid };
	struct descriptor_namer namer = { 0 };
	char *place = text;

	if (text)
		detail.system_call = strtol(text, &place, 10);
	if (place == text)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		detail.record.registers[registers[i]] = strtoull(place, &place, 16);
	system_call_describe(&detail, &(struct memory){ .read = refuse_read }, &namer, call);
	descriptor_namer_clear(&namer);
	return true;
}

/* With more threads it could be stuck only if all were, which takes its locks to tell. */
static void follow(struct search *search, const struct wait_peer *peer)
{
	struct waiter waiter = { peer->pid,
				 .thread = { .tid = peer->pid, .state = THREAD_SLEEPING } };
	struct process_status status;

	if (search->waiters.count - search->given_count == MAX_FOLLOWED_PROCESSES ||
	    table_find(&search->seen, &peer->pid, sizeof(pid_t)) ||
	    !table_ensure(&search->seen, &peer->pid, sizeof(pid_t), 1) ||
	    !procfs_status(peer->pid, &status) || status.thread_count != 1 || !status.is_sleeping ||
	    !read_call(peer->pid, &waiter.thread.call))
		return;
	waiter.thread.switches = status.switches;
	waiter.thread.name = strdup(peer->name);
	identify_files(&search->files, &waiter);
	if (!waiter.thread.call.needs.kind || !waiter.thread.name ||
	    !vector_push(&search->waiters, waiter))
		thread_snapshot_clear(&waiter.thread);
}

static void run(struct job *job)
{
	struct search *search = (struct search *)job;
	uint64_t deadline = clock_ns(CLOCK_THREAD_CPUTIME_ID) + MAX_SEARCH_CPU_NS;

	vector_for_each(waiter, &search->waiters)
		identify_files(&search->files, waiter);
	for (size_t i = 0;
	     i < search->waiters.count && clock_ns(CLOCK_THREAD_CPUTIME_ID) < deadline; i++) {
		find_peers(search, &search->waiters.items[i]);

		const struct thread_wait wait = search->waiters.items[i].thread.wait;
		for (size_t peer = 0; wait.is_binding && peer < wait.peers.count; peer++)
			follow(search, &wait.peers.items[peer]);
	}
}

static void discard(struct job *job)
{
	struct search *search = (struct search *)job;

	vector_for_each(waiter, &search->waiters)
		thread_snapshot_clear(&waiter->thread);
	vector_free(&search->waiters);
	table_clear(&search->seen);
	open_files_clear(&search->files);
	children_clear(&search->children);
	free(search);
}

/* One that is stopped has left its wait, which may be over when it goes on. */
static bool may_have_peers(const struct thread_snapshot *thread)
{
	return thread->state == THREAD_SLEEPING && thread->call.needs.kind;
}

static bool add_waiters(struct search *search, const struct snapshot *snapshot)
{
	vector_for_each(process, &snapshot->processes) {
		if (!table_ensure(&search->seen, &process->pid, sizeof(pid_t), 1))
			return false;
		vector_for_each(thread, &process->threads) {
			struct waiter waiter = { process->pid,
						 .thread = { .tid = thread->tid,
							     .call = thread->call,
							     .switches = thread->switches },
						 .is_python = process->python.major };

			waiter.thread.call.object = NULL;
			if (may_have_peers(thread) && !vector_push(&search->waiters, waiter))
				return false;
		}
	}
	search->given_count = search->waiters.count;
	return true;
}

static bool add_awaited(struct waiter *waiter, struct snapshot *snapshot)
{
	struct process_snapshot process = { .pid = waiter->pid };

	snprintf(process.name, sizeof(process.name), "%s", waiter->thread.name);
	if (!vector_reserve(&snapshot->awaited, snapshot->awaited.count + 1) ||
	    !vector_push(&process.threads, waiter->thread))
		return false;
	snapshot->awaited.items[snapshot->awaited.count++] = process;
	waiter->thread = (struct thread_snapshot){ 0 };
	return true;
}

static bool take_results(struct search *search, struct snapshot *snapshot)
{
	size_t next = 0;

	vector_for_each(process, &snapshot->processes) {
		vector_for_each(thread, &process->threads) {
			if (!may_have_peers(thread))
				continue;
			thread->wait = search->waiters.items[next].thread.wait;
			search->waiters.items[next++].thread.wait = (struct thread_wait){ 0 };
		}
	}
	for (; next < search->waiters.count; next++) {
		struct waiter *waiter = &search->waiters.items[next];

		if (waiter->thread.wait.kind && !add_awaited(waiter, snapshot))
			return false;
	}
	return true;
}

struct error *peers_find(struct snapshot *snapshot)
{
	struct search *search = calloc(1, sizeof(*search));
	struct worker *worker = NULL;

	if (!search)
		return error_oom();
	search->job = (struct job){ run, discard };

	bool has_room = add_waiters(search, snapshot);
	if (!has_room || !search->given_count) {
		discard(&search->job);
	} else if (worker_run(&worker, &search->job, SEARCH_TIMEOUT_NS)) {
		has_room = take_results(search, snapshot);
		discard(&search->job);
	}
	worker_free(worker);
	return has_room ? NULL : error_oom();
}
