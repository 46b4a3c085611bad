#include "collect/drain_interval.h"

#include "base/clock.h"
#include "runtime/host.h"

#define INTERVAL_NS (50 * NS_PER_MS)
#define CALM_INTERVAL_NS (100 * NS_PER_MS)
#define CALM_AFTER_NS NS_PER_SECOND
#define EAGER_INTERVAL_NS NS_PER_MS
#define EAGER_SPAN_NS (20 * NS_PER_MS)

/* After that many runs, a program's libraries are open and it is known whether one is a runtime. */
#define UNFAMILIAR_RUNS 2

static struct mapped_file *program_of(const struct process *process)
{
	vector_for_each(mapping, &process->mappings) {
		if (mapping->file && mapping->file->is_executable)
			return mapping->file;
	}
	return NULL;
}

static bool has_runtime(const struct process *process)
{
	return process_state(process) && process_state(process)->has_runtime;
}

static void set_familiar(struct drain_interval *interval, const struct mapped_file *program,
			 bool is_familiar)
{
	if (interval->source->programs)
		programs_set_familiar(interval->source->programs, program->device, program->inode,
				      is_familiar);
}

void drain_interval_on_exec(struct drain_interval *interval, const struct process *process)
{
	struct mapped_file *program = program_of(process);

	drain_interval_on_mapped(interval, process);
	if (!program || ++program->run_count <= UNFAMILIAR_RUNS ||
	    (program->needs_runtime && !has_runtime(process)))
		interval->eager_since = interval->source->now(interval->source);
	else if (!program->needs_runtime && program->run_count == UNFAMILIAR_RUNS + 1)
		set_familiar(interval, program, true);
}

void drain_interval_on_mapped(struct drain_interval *interval, const struct process *process)
{
	struct mapped_file *program = has_runtime(process) ? program_of(process) : NULL;

	interval->mapped_at = interval->source->now(interval->source);
	if (!program || program->needs_runtime)
		return;
	program->needs_runtime = true;
	set_familiar(interval, program, false);
}

void drain_interval_on_file_closing(struct drain_interval *interval, const struct mapped_file *file)
{
	if (file->run_count > UNFAMILIAR_RUNS)
		set_familiar(interval, file, false);
}

uint64_t drain_interval_ns(const struct drain_interval *interval, uint64_t now, bool has_scope)
{
	uint64_t eager_for = now - interval->eager_since;

	if (eager_for < EAGER_SPAN_NS)
		return MAX(EAGER_INTERVAL_NS, eager_for / 2);
	/* A run with a scope is never without changes, and may never end. */
	return has_scope || now - interval->mapped_at > CALM_AFTER_NS ? CALM_INTERVAL_NS
								      : INTERVAL_NS;
}
