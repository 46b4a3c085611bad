#include "collect/collector.h"

#include "base/clock.h"
#include "process/live_source.h"
#include "runtime/runtimes.h"

#define KEPT_STACKS 20000
#define KEPT_THREADS 5000
#define KEPT_BUDGET_SHARE 8

/* A record that another CPU is still writing takes microseconds to finish. */
#define MAX_FINAL_DRAINS 1000

static void tell_listener(const struct collector *collector, struct process *process)
{
	if (collector->listener.on_change)
		collector->listener.on_change(collector->listener.context, process);
}

static void on_started(void *context, struct process *process, const struct process *parent)
{
	struct collector *collector = context;

	runtimes_on_started(&collector->host, process, parent);
	if (!parent)
		drain_interval_on_exec(&collector->drain_interval, process);
	tell_listener(collector, process);
}

static void on_file_mapped(void *context, struct process *process, const struct mapping *mapping)
{
	struct collector *collector = context;

	runtimes_on_mapped(&collector->host, process, mapping);
	drain_interval_on_mapped(&collector->drain_interval, process);
	tell_listener(collector, process);
}

static void on_removing(void *context, struct process *process)
{
	struct collector *collector = context;

	modules_close_process(&collector->modules, process);
	runtimes_on_removing(&collector->host, process);
}

static void on_file_closing(void *context, struct mapped_file *file)
{
	struct collector *collector = context;

	modules_close_file(&collector->modules, file);
	drain_interval_on_file_closing(&collector->drain_interval, file);
}

static void on_module_closing(void *context, struct module *module)
{
	struct collector *collector = context;

	sites_release_module(&collector->stacks.sites, module);
	runtimes_release_module(module);
}

static void on_change(void *context, const struct process_change *change)
{
	struct collector *collector = context;

	processes_apply(collector->processes, change);
	if (collector->scope)
		scope_on_change(collector->scope, change);
}

static void on_code(void *context, const struct code_copy *code)
{
	struct collector *collector = context;
	struct process *process = processes_by_space(collector->processes, code->head->space);

	if (process)
		runtimes_add_code(&collector->host, process, code);
}

static bool has_cause(const struct observation *observation, enum cause cause)
{
	return observation->stack.causes & 1U << cause;
}

/* Some stacks fall short for a reason that can be put right for the next. */
static void learn_from(struct collector *collector, const struct observation *observation)
{
	const struct sample_record *head = observation->sample->head;
	struct process *process = observation->process;

	if (has_cause(observation, CAUSE_UNMAPPED_CODE))
		processes_request_scan(collector->processes, process);
	if (has_cause(observation, CAUSE_PYTHON_MISSING)) {
		for_each_runtime(runtime)
			runtime->on_frames_missing(&collector->host, process);
	}
	for (size_t i = 0; i < ARRAY_SIZE(head->extents); i++) {
		if (has_cause(observation, CAUSE_STACK_LIMIT) && head->extents[i].end_is_guessed)
			runtime_host_widen_foreign_stacks(&collector->host, process,
							  head->extents[i].size);
	}
}

static void label_task(struct collector *collector, struct observation *observation)
{
	observation->task = NULL;
	observation->may_lack_task = false;
	for_each_runtime(runtime) {
		AUTO_FREE char *name =
			runtime->name_task(&collector->host, observation->process,
					   observation->sample, &observation->may_lack_task);

		if (name)
			observation->task = task_labels_find(&collector->task_labels, name);
	}
}

static size_t stored_bytes(const struct collector *collector)
{
	return stacks_bytes(&collector->stacks) + collector->thread_table.threads.bytes +
	       collector->thread_table.workloads.bytes;
}

/* A process that has used up its share keeps its totals, in one stack of one thread. */
static bool identify(struct collector *collector, struct observation *observation)
{
	const struct sample *sample = observation->sample;
	struct thread_table *thread_table = &collector->thread_table;

	if (!budget_allows(&collector->budget, sample->head->space)) {
		observation->thread = thread_table_note_crowd(
			thread_table, sample->head, !budget_is_exhausted(&collector->budget));
		return observation->thread &&
		       stacks_add_marker(&collector->stacks, CAUSE_TOO_MANY, &observation->stack);
	}
	observation->thread = thread_table_note(thread_table, sample->head);
	return observation->thread && stacks_add_sample(&collector->stacks, observation->process,
							sample, &observation->stack);
}

bool collector_observe(struct collector *collector, const struct sample *sample,
		       struct observation *observation)
{
	const struct sample_record *head = sample->head;

	sites_date_kernel(&collector->stacks.sites,
			  programs_modules_changed_at(collector->programs), head->time);
	observation->sample = sample;
	observation->process =
		processes_for_sample(collector->processes, head->space, (pid_t)head->pid);

	size_t stored_before = stored_bytes(collector);
	if (!observation->process || !identify(collector, observation))
		return false;
	if (observation->thread->space)
		thread_table_place(&collector->thread_table, observation->thread,
				   observation->process, collector->source);
	budget_charge(&collector->budget, head->space, stored_bytes(collector) - stored_before);
	label_task(collector, observation);
	if (observation->stack.causes)
		learn_from(collector, observation);
	return true;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct collector *collector = context;
	struct observation observation;

	if (sample->event) {
		if (collector->listener.on_sample)
			collector->listener.on_sample(collector->listener.context, sample);
		return;
	}
	if (!collector_observe(collector, sample, &observation))
		collector->unobserved_count++;
	else if (collector->on_observation)
		collector->on_observation(collector->context, &observation);
}

static struct error *assemble(struct collector *collector, const struct collector_options *options)
{
	struct process_observer observer = { on_started, on_file_mapped, on_removing,
					     on_file_closing, collector };
	struct capture_options capture = options->capture;

	if (capture.logger)
		collector->logger = *capture.logger;
	capture.max_python_frames = capture.max_python_frames ?: DEFAULT_PYTHON_DEPTH;
	capture.max_stack_bytes = capture.max_stack_bytes ?: DEFAULT_STACK_BYTES;
	collector->capture = capture;
	collector->debug_search = (struct debug_search){ .directories = options->debug_directories,
							 .logger = &collector->logger };
	collector->modules = (struct modules){ .search = &collector->debug_search,
					       .on_closing = on_module_closing,
					       .context = collector };
	collector->budget.limit = options->max_table_bytes ?: DEFAULT_BUDGET_BYTES;
	collector->stacks.sites.max_name_bytes = collector->budget.limit;
	collector->stacks.selection = options->selection;
	collector->stacks.uses_frame_pointers = capture.use_frame_pointers;

	TRY(live_source_open(&capture, &collector->source));
	collector->modules.source = collector->source;
	collector->drain_interval.programs = collector->programs = collector->source->programs;
	collector->processes = processes_new(collector->source, &observer, &collector->logger);
	if (!collector->processes ||
	    !sites_init(&collector->stacks.sites, &collector->modules, &collector->logger))
		return error_oom();
	collector->host = (struct runtime_host){ .source = collector->source,
						 .processes = collector->processes,
						 .modules = &collector->modules,
						 .logger = &collector->logger,
						 .max_code_bytes = collector->budget.limit };
	return NULL;
}

struct error *collector_open(const struct collector_options *options, struct collector **out)
{
	struct collector *collector = calloc(1, sizeof(*collector));

	if (!collector)
		return error_oom();

	struct error *error = assemble(collector, options);
	if (error)
		collector_free(collector);
	else
		*out = collector;
	return error;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	/* First, so that the modules have nothing left to name as they close. */
	stacks_clear(&collector->stacks);
	thread_table_clear(&collector->thread_table);
	task_labels_clear(&collector->task_labels);
	budget_clear(&collector->budget);
	scope_free(collector->scope);
	processes_free(collector->processes);
	modules_clear(&collector->modules);
	if (collector->source)
		collector->source->free(collector->source);
	free(collector);
}

bool collector_drain(struct collector *collector)
{
	struct stream_sink sink = { on_change, on_code, on_sample, collector };
	bool caught_up = collector->source->drain(collector->source, &sink);

	thread_table_read_names(&collector->thread_table, &collector->host);
	if (caught_up && collector->scope)
		scope_admit(collector->scope);
	if (caught_up)
		processes_tidy(collector->processes);
	collector->drained_at = caught_up ? monotonic_ns() : 0;
	return caught_up;
}

void collector_drain_all(struct collector *collector)
{
	for (int round = 0; round < MAX_FINAL_DRAINS && !collector_drain(collector);)
		round++;
}

void collector_wait(struct collector *collector, uint64_t deadline, int fd)
{
	uint64_t now = monotonic_ns();
	uint64_t due = collector->drained_at +
		       drain_interval_ns(&collector->drain_interval, now, collector->scope);

	collector->source->wait(collector->source, MIN(deadline, due), fd);
	collector_drain(collector);
}

bool collector_has_grown(const struct collector *collector)
{
	return pool_count(&collector->stacks.distinct) > KEPT_STACKS ||
	       table_count(&collector->thread_table.threads) > KEPT_THREADS ||
	       collector->budget.spent > collector->budget.limit / KEPT_BUDGET_SHARE;
}

void collector_reset(struct collector *collector)
{
	stacks_reset(&collector->stacks);
	budget_clear(&collector->budget);
	thread_table_clear(&collector->thread_table);
}
