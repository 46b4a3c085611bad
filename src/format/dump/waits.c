#include "format/dump/waits.h"

#include "base/text.h"

#define MAX_LISTED_PEERS 4

void dump_print_thread_name(FILE *stream, const struct thread_snapshot *thread)
{
	fprintf(stream, "%d", thread->tid);
	if (!*thread->name)
		return;
	fputs(" \"", stream);
	text_print(stream, thread->name);
	fputc('"', stream);
}

static void print_thread(FILE *stream, const struct process_snapshot *process,
			 const struct thread_wait *wait)
{
	const struct thread_snapshot *awaited =
		wait->pid == process->pid ? process_find_thread(process, wait->tid) : NULL;

	fputs("thread ", stream);
	if (awaited)
		dump_print_thread_name(stream, awaited);
	else
		fprintf(stream, "%d", wait->tid);
	if (wait->pid != process->pid)
		fprintf(stream, " of process %d", wait->pid);
}

static void print_lock(FILE *stream, const struct process_snapshot *process,
		       const struct thread_snapshot *thread)
{
	const struct thread_wait *wait = &thread->wait;
	const char *noun = wait->noun ?: "lock";

	if (wait->name) {
		fprintf(stream, "the %s ", noun);
		text_print(stream, wait->name);
	} else {
		fprintf(stream, "%s %s", strchr("iR", *noun) ? "an" : "a", noun);
	}
	if (wait->has_ended) {
		fputs(", whose owner has ended", stream);
	} else if (wait->tid == thread->tid) {
		fputs(", which it holds itself", stream);
	} else if (wait->tid) {
		fputs(", held by ", stream);
		print_thread(stream, process, wait);
	}
}

static void print_peers(FILE *stream, const struct process_snapshot *process,
			const struct thread_wait *wait, const char *noun)
{
	size_t listed = MIN(wait->peers.count, MAX_LISTED_PEERS);

	if (wait->pid == process->pid) {
		fprintf(stream, "its own process (fd %d)", wait->peers.items->fd);
		return;
	}
	fputs(noun, stream);
	for (const struct wait_peer *peer = wait->peers.items; peer < wait->peers.items + listed;
	     peer++) {
		bool is_last = peer == wait->peers.items + wait->peers.count - 1;

		fprintf(stream, "%s %d (",
			peer == wait->peers.items ? ""
			: is_last                 ? " or"
						  : ",",
			peer->pid);
		text_print(stream, peer->name);
		if (peer->fd >= 0 && wait->peers.count == 1)
			fprintf(stream, ", fd %d", peer->fd);
		fputc(')', stream);
	}
	if (listed < wait->peers.count)
		fprintf(stream, " or %zu more", wait->peers.count - listed);
}

static void print_pipe(FILE *stream, const struct process_snapshot *process,
		       const struct thread_wait *wait)
{
	if (wait->peers.count)
		print_peers(stream, process, wait, "process");
	else
		fputs("an unknown process", stream);
	fputs(wait->is_pipe_full ? " to read from a full pipe" : " to write to an empty pipe",
	      stream);
}

static void print_gil(FILE *stream, const struct process_snapshot *process)
{
	const char *before = ", held by thread ";

	fputs("the GIL", stream);
	vector_for_each(thread, &process->threads) {
		if (thread->gil != GIL_HELD)
			continue;
		fputs(before, stream);
		dump_print_thread_name(stream, thread);
		before = " or ";
	}
}

void dump_print_wait(FILE *stream, const struct process_snapshot *process,
		     const struct thread_snapshot *thread)
{
	const struct thread_wait *wait = &thread->wait;

	fputs("waits for ", stream);
	switch (wait->kind) {
	case WAIT_NONE:
		print_gil(stream, process);
		break;
	case WAIT_LOCK:
		print_lock(stream, process, thread);
		break;
	case WAIT_THREAD:
		if (wait->tid)
			print_thread(stream, process, wait);
		fputs(wait->tid ? " to end" : "a thread to end", stream);
		break;
	case WAIT_PROCESS:
		if (wait->peers.count)
			print_peers(stream, process, wait, "its child");
		fputs(wait->peers.count ? " to end" : "a child to end", stream);
		break;
	case WAIT_PIPE:
		print_pipe(stream, process, wait);
		break;
	case WAIT_FILE_LOCK:
		fputs(wait->peers.count ? "a file lock, held by " : "a file lock", stream);
		if (wait->peers.count)
			print_peers(stream, process, wait, "process");
		break;
	}
}
