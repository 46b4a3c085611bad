#include "snapshot/core_snapshot.h"

#include <errno.h>

#include "process/core/core_source.h"
#include "process/remains.h"
#include "profile/signal.h"

struct error *core_collector_open(const char *path, const char *root,
				  const struct collector_options *options, struct collector **out)
{
	struct process_source *source;

	TRY(identity_check_opening());
	TRY(core_source_open(path, root, options->capture.logger, &source));

	pid_t pid = source->memory.remains->pid;
	TRY(collector_new(source, options, out));
	/* The source has named each file that it cannot use, with the cure that suits a core. */
	collector_modules(*out)->has_warned_of_unreadable = true;
	TRY(processes_attach(collector_processes(*out), pid));
	collector_settle(*out);
	return NULL;
}

struct error *core_snapshot_take(struct collector *collector,
				 const struct snapshot_options *options, struct snapshot *snapshot)
{
	const struct process_remains *remains = collector_source(collector)->memory.remains;
	const __u64 no_registers[REGISTER_COUNT] = { 0 };

	TRY(snapshot_take(collector, options, snapshot));
	if (!snapshot->processes.count)
		return error_new(ENODATA, NULL, "no thread of the core could be read");

	struct process_snapshot *process = snapshot->processes.items;
	process->parent = MAX(remains->parent, 0);
	if (!remains->signalled_tid)
		return NULL;
	process->signal = signal_describe(&remains->signal, no_registers);
	process->signalled_tid = remains->signalled_tid;
	vector_for_each(thread, &process->threads)
		thread->took_signal = thread->tid == remains->signalled_tid;
	return NULL;
}
