#include "format/dump/findings.h"

#include "format/dump/own_waits.h"
#include "format/dump/waits.h"
#include "format/report/parts.h"
#include "format/style.h"
#include "shape/blame.h"

#define MAX_SHOWN_DEADLOCKS 10
#define MAX_SHOWN_THREADS 20

struct finding {
	FILE *stream;
	const struct snapshot *snapshot;
	const struct dump_options *options;
	struct ranked_stack stack;
	struct pool names;
};

static void print_line(struct finding *finding, const struct process_snapshot *process,
		       const char *what, const char *preposition, const struct frame *frame)
{
	char place[MAX_PLACE_TEXT];

	report_spell_place(place, frame);
	fprintf(finding->stream, "    %s%s", what, *place ? preposition : "");
	style_print(finding->stream, finding->options->color, style_of_kind(frame->kind), place);
	fputs(" in ", finding->stream);
	dump_print_function_and_source(finding->stream, process, frame, finding->options);
}

static bool print_place(struct finding *finding, const struct process_snapshot *process,
			const struct thread_snapshot *thread)
{
	struct blame blame;

	if (!thread->frames.count)
		return true;
	if (!ranked_stack_fill(&finding->stack, thread->frames.items, thread->frames.count) ||
	    !blame_stack(&finding->stack, &finding->names, &blame))
		return false;
	print_line(finding, process, "waiting", " at ", &thread->frames.items[blame.line]);
	return true;
}

/* The function that took the lock is still on the owner's stack, unless shaping has hidden it. */
static void print_taking(struct finding *finding, const struct process_snapshot *process,
			 const struct thread_wait *wait)
{
	const struct thread_snapshot *owner =
		wait->taken_file && wait->tid ? process_find_thread(process, wait->tid) : NULL;

	for (size_t i = 0; owner && i < owner->frames.count; i++) {
		struct frame frame = owner->frames.items[i];

		if (frame.kind != FRAME_PYTHON || frame.start_line != wait->taker_line ||
		    frame.line < wait->taken_line || !equals(frame.file, wait->taken_file))
			continue;
		frame.line = wait->taken_line;
		frame.column = 0;
		print_line(finding, process, "held since", " ", &frame);
		return;
	}
}

static bool is_awaited(const struct snapshot *snapshot, const struct process_snapshot *process)
{
	vector_for_each(awaited, &snapshot->awaited) {
		if (awaited == process)
			return true;
	}
	return false;
}

static bool print_member(struct finding *finding, struct thread_id id, bool names_process)
{
	const struct process_snapshot *process = snapshot_find_process(finding->snapshot, id.pid);
	const struct thread_snapshot *thread = process_find_thread(process, id.tid);
	FILE *stream = finding->stream;

	fputs("  Thread ", stream);
	dump_print_thread_name(stream, thread);
	if (names_process)
		fprintf(stream, " of process %d", id.pid);
	fputc(' ', stream);
	dump_print_wait(stream, process, thread);
	fputc('\n', stream);
	if (is_awaited(finding->snapshot, process))
		fprintf(stream, "    dump process %d too for its stack\n", id.pid);
	if (!print_place(finding, process, thread))
		return false;
	print_taking(finding, process, &thread->wait);
	return true;
}

static bool print_deadlock(struct finding *finding, const thread_cycle *cycle)
{
	size_t shown = MIN(cycle->count, MAX_SHOWN_THREADS);
	bool names_processes = finding->snapshot->processes.count > 1;
	FILE *stream = finding->stream;

	vector_for_each(id, cycle)
		names_processes |= id->pid != cycle->items->pid;
	style_set(stream, finding->options->color, STYLE_BOLD);
	if (cycle->count == 1)
		fputs("Deadlock: a thread waits for itself", stream);
	else
		fprintf(stream, "Deadlock: %zu threads wait for each other", cycle->count);
	style_set(stream, finding->options->color, STYLE_PLAIN);
	fputc('\n', stream);
	for (size_t i = 0; i < shown; i++) {
		if (!print_member(finding, cycle->items[i], names_processes))
			return false;
	}
	if (shown < cycle->count)
		fprintf(stream, "  and %zu more; -f json lists them all\n", cycle->count - shown);
	fputc('\n', stream);
	return true;
}

struct error *dump_print_findings(FILE *stream, const struct snapshot *snapshot,
				  const struct dump_options *options)
{
	struct finding finding = { stream, snapshot, options, .stack.own = options->own };
	size_t count = snapshot->deadlocks.count;
	bool has_room = true;

	for (size_t i = 0; has_room && i < MIN(count, MAX_SHOWN_DEADLOCKS); i++)
		has_room = print_deadlock(&finding, &snapshot->deadlocks.items[i]);
	if (count > MAX_SHOWN_DEADLOCKS)
		fprintf(stream, "And %zu more deadlock%s; -f json lists them all\n\n",
			count - MAX_SHOWN_DEADLOCKS, plural(count - MAX_SHOWN_DEADLOCKS));
	ranked_stack_clear(&finding.stack);
	pool_clear(&finding.names);
	return has_room ? NULL : error_oom();
}
