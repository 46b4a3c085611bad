#include "format/dump/headings.h"

#include <ctype.h>

#include "base/clock.h"
#include "format/dump/waits.h"
#include "format/style.h"

/* Past this many different doings in one group, what they wait on is left out. */
#define MAX_DETAILED_KINDS 20
#define MAX_LISTED_NAMES 6
#define MAX_LISTED_WAITERS 4

/* Shorter than this, a time off the CPU is within the error of the clocks. */
#define MIN_SHOWN_NS (10 * NS_PER_MS)

/* Items that are doing the same, each kind with the words for that. Those for whom it waits follow
 * a NUL, since the time goes between. */
struct kinds {
	struct pool words;
	dump_groups members;
};

void dump_print_time(FILE *stream, uint64_t ns)
{
	unsigned long seconds = ns / NS_PER_SECOND;

	if (ns < NS_PER_SECOND)
		fprintf(stream, "%.3g ms", (double)MIN(ns, 999 * NS_PER_MS) / NS_PER_MS);
	else if (seconds < 120)
		fprintf(stream, "%.3g s", (double)ns / NS_PER_SECOND);
	else if (seconds < 3600)
		fprintf(stream, "%lu min %lu s", seconds / 60, seconds % 60);
	else
		fprintf(stream, "%lu h %lu min", seconds / 3600, seconds / 60 % 60);
}

static void print_call(FILE *stream, const struct system_call *call, bool is_detailed)
{
	fprintf(stream, " in %s", call->name);
	if (is_detailed && call->object) {
		fputs(equals(call->name, "futex") ? " " : " on ", stream);
		text_print(stream, call->object);
	}
	if (call->timeout == TIMEOUT_NONE) {
		fputs(" with no timeout", stream);
	} else if (call->timeout == TIMEOUT_LENGTH && is_detailed) {
		fputs(" with a timeout of ", stream);
		dump_print_time(stream, call->timeout_ns);
	} else if (call->timeout != TIMEOUT_UNKNOWN) {
		fputs(" with a timeout", stream);
	}
}

static void describe_thread(FILE *stream, const struct dump_item *item, bool is_detailed)
{
	static const char *const states[] = {
		[THREAD_RUNNING] = "running",
		[THREAD_RUNNABLE] = "runnable (waiting for a CPU)",
		[THREAD_SLEEPING] = "sleeping",
		[THREAD_DISK] = "in disk wait",
		[THREAD_STOPPED] = "stopped",
		[THREAD_ZOMBIE] = "zombie",
		[THREAD_UNKNOWN] = "state unknown",
	};
	const struct thread_snapshot *thread = item->thread;

	if (thread->gil == GIL_HELD)
		fputs("holds the GIL, ", stream);
	else if (thread->gil == GIL_WAITING)
		fputs("waits for the GIL, ", stream);
	fputs(thread->took_signal ? "took the signal" : states[thread->state], stream);
	if (*thread->call.name)
		print_call(stream, &thread->call, is_detailed);
	if (thread->wait.kind && is_detailed) {
		fputc('\0', stream);
		dump_print_wait(stream, item->process, thread);
	}
}

static void describe_task(FILE *stream, const struct dump_item *item, bool is_detailed)
{
	static const char *const states[] = {
		[PYTHON_TASK_WAITING] = "waiting",
		[PYTHON_TASK_READY] = "ready to run",
		[PYTHON_TASK_NOT_STARTED] = "not started",
		[PYTHON_TASK_RUNNING] = "running (see its thread)",
	};
	const struct python_task *task = item->task;

	fputs(states[task->state], stream);
	if (!is_detailed && task->waiters.count)
		fputs(", awaited by other tasks", stream);
	for (size_t i = 0; is_detailed && i < MIN(task->waiters.count, MAX_LISTED_WAITERS); i++) {
		const struct python_waiter *waiter = &task->waiters.items[i];

		fputs(i ? ", \"" : ", awaited by \"", stream);
		text_print(stream, item->process->tasks.list.items[waiter->task].name);
		fprintf(stream, "\" (%s)", python_wait_name(waiter->how));
	}
	if (is_detailed && task->waiters.count > MAX_LISTED_WAITERS)
		fprintf(stream, " and %zu more", task->waiters.count - MAX_LISTED_WAITERS);
}

static struct error *sort_into_kinds(const dump_group *group, bool is_detailed, struct kinds *kinds)
{
	vector_for_each(item, group) {
		AUTO_FREE char *words = NULL;
		size_t length = 0;
		FILE *stream = open_memstream(&words, &length);

		if (!stream)
			return error_oom();
		if (item->thread)
			describe_thread(stream, item, is_detailed);
		else
			describe_task(stream, item, is_detailed);

		uint32_t kind = fclose(stream) == 0 ? pool_intern(&kinds->words, words, length)
						    : POOL_FAILED;
		if (kind == POOL_FAILED ||
		    (kind == kinds->members.count &&
		     !vector_push(&kinds->members, (dump_group){ 0 })) ||
		    !vector_push(&kinds->members.items[kind], *item))
			return error_oom();
	}
	return NULL;
}

static void clear_kinds(struct kinds *kinds)
{
	pool_clear(&kinds->words);
	dump_groups_clear(&kinds->members);
}

static void print_name(FILE *stream, const struct dump_item *item)
{
	if (item->thread) {
		dump_print_thread_name(stream, item->thread);
		return;
	}
	fputc('"', stream);
	text_print(stream, item->task->name);
	fputc('"', stream);
}

static void print_processes(FILE *stream, const dump_group *members)
{
	size_t count = 1;

	for (size_t i = 1; i < members->count; i++)
		count += members->items[i].process != members->items[i - 1].process;
	if (count == 1)
		fprintf(stream, " of process %d", members->items->process->pid);
	else
		fprintf(stream, " of %zu processes", count);
}

static void print_times(FILE *stream, const dump_group *members)
{
	uint64_t least = UINT64_MAX;
	uint64_t most = 0;

	vector_for_each(item, members) {
		uint64_t time = item->thread && item->thread->state != THREAD_ZOMBIE
					? item->thread->off_cpu_ns
					: 0;

		least = MIN(least, time);
		most = MAX(most, time);
	}
	if (most < MIN_SHOWN_NS)
		return;
	fputs(", for ", stream);
	if (least < MIN_SHOWN_NS) {
		fputs("up to ", stream);
	} else if (most - least > most / 20) {
		dump_print_time(stream, least);
		fputs(" to ", stream);
	}
	dump_print_time(stream, most);
}

/* Greenlets mostly have, since they are named after their class. */
static bool have_one_name(const dump_group *members)
{
	vector_for_each(item, members) {
		if (!item->task || !equals(item->task->name, members->items->task->name))
			return false;
	}
	return true;
}

static void print_names(FILE *stream, const dump_group *members, bool color)
{
	bool are_alike = have_one_name(members);
	size_t listed = are_alike ? 1 : MIN(members->count, MAX_LISTED_NAMES);

	style_set(stream, color, STYLE_FAINT);
	fputs(are_alike ? "(all named " : "(", stream);
	for (size_t i = 0; i < listed; i++) {
		fputs(i ? ", " : "", stream);
		print_name(stream, &members->items[i]);
	}
	if (!are_alike && members->count > listed)
		fprintf(stream, " and %zu more", members->count - listed);
	fputc(')', stream);
	style_set(stream, color, STYLE_PLAIN);
	fputc('\n', stream);
}

static void print_who(FILE *stream, const dump_group *members,
		      const struct heading_options *options)
{
	const struct python_task *task = members->items->task;
	const char *noun = !task ? "thread" : task->is_greenlet ? "greenlet" : "task";

	style_set(stream, options->color, STYLE_BOLD);
	if (members->count > 1) {
		fprintf(stream, "%zu %ss", members->count, noun);
	} else {
		fprintf(stream, "%c%s ", toupper((unsigned char)*noun), noun + 1);
		print_name(stream, members->items);
	}
	if (options->names_processes)
		print_processes(stream, members);
	style_set(stream, options->color, STYLE_PLAIN);
}

struct error *dump_print_heading(FILE *stream, const dump_group *group,
				 const struct heading_options *options)
{
	struct kinds kinds = { 0 };
	struct error *error = sort_into_kinds(group, true, &kinds);

	if (!error && kinds.members.count > MAX_DETAILED_KINDS) {
		clear_kinds(&kinds);
		error = sort_into_kinds(group, false, &kinds);
	}
	if (!error && kinds.members.count > 1) {
		print_who(stream, group, options);
		fputs(" with one stack:\n", stream);
	}
	for (uint32_t kind = 0; !error && kind < kinds.members.count; kind++) {
		const dump_group *members = &kinds.members.items[kind];
		const char *words = pool_bytes(&kinds.words, kind);

		print_who(stream, members, options);
		fprintf(stream, ": %s", words);
		print_times(stream, members);
		if (strlen(words) < pool_size(&kinds.words, kind))
			fprintf(stream, "; %s", words + strlen(words) + 1);
		fputc('\n', stream);
		if (members->count > 1)
			print_names(stream, members, options->color);
	}
	clear_kinds(&kinds);
	return error;
}
