#include "collect/thread_reader.h"

#include "base/clock.h"
#include "runtime/cpython/cpython.h"

#define ROUND_BUDGET_BYTES (32 << 20)
#define SLOW_SCAN_NS (50 * NS_PER_MS)

struct observed_pids {
	pid_t items[MAX_SINGLY_SCANNED];
	size_t count;
};

static void add_pid(void *context, struct process *process)
{
	struct observed_pids *pids = context;

	if (pids->count < ARRAY_SIZE(pids->items))
		pids->items[pids->count++] = process->pid;
}

static struct error *scan(const struct thread_reader *reader, struct thread_scan *into,
			  bool wants_details)
{
	struct collector *collector = reader->collector;
	struct process_source *source = collector_source(collector);
	struct observed_pids pids = { .count = processes_alive(collector_processes(collector)) };

	if (pids.count <= MAX_SINGLY_SCANNED) {
		pids.count = 0;
		processes_visit(collector_processes(collector), add_pid, &pids);
	}
	return source->scan_threads(source, into, pids.items, pids.count, wants_details);
}

static struct error *add_to_jobs(struct thread_reader *reader, const struct scanned_thread *thread)
{
	struct copying_job *job =
		reader->jobs.count ? reader->jobs.items[reader->jobs.count - 1] : NULL;

	if (!job || job->threads.items[0].detail.record.space != thread->status->space) {
		job = copying_job_new();
		if (!job || !vector_reserve(&job->threads, 1) || !vector_push(&reader->jobs, job)) {
			copying_job_free(job);
			return error_oom();
		}
	}
	return vector_push(&job->threads,
			   (struct thread_copy){ .scanned = thread, .detail = *thread->detail })
		       ? NULL
		       : error_oom();
}

/* The job is gone if the worker gets stuck in it, so this makes another without the memory. */
static struct copying_job *blocked_twin(const struct copying_job *job)
{
	struct copying_job *twin = copying_job_new();

	if (!twin || !vector_append(&twin->threads, job->threads.items, job->threads.count)) {
		copying_job_free(twin);
		return NULL;
	}
	vector_for_each(copy, &twin->threads) {
		copy->is_copied = true;
		if (copy->detail.record.user_state == USER_CAPTURED)
			copy->detail.record.user_state = USER_BLOCKED;
	}
	return twin;
}

static struct error *run_job(struct thread_reader *reader, struct copying_job **slot,
			     size_t *budget)
{
	struct collector *collector = reader->collector;
	struct copying_job *job = *slot;
	const struct sample_record *first = &job->threads.items[0].detail.record;
	struct processes *processes = collector_processes(collector);

	/* It has forked or run a program since the last drain, and the changes tell more than a
	 * scan. */
	if (!processes_by_space(processes, first->space))
		collector_drain(collector);

	struct process *process = processes_for_present(processes, first->space, (pid_t)first->pid);
	const struct process_state *state = process ? process_state(process) : NULL;

	if (!reader->tools)
		reader->tools = copying_tools_new(collector_capture(collector));

	struct copying_job *twin = state && reader->tools ? blocked_twin(job) : NULL;
	if (!twin)
		return error_oom();
	job->tools = TAKE(reader->tools);
	job->memory = process->memory;
	job->has_python = cpython_of(process) != NULL;
	if (job->has_python)
		job->runtime = *cpython_of(process);
	job->v8 = state->settings.v8.layout;
	job->max_stack_bytes = collector_capture(collector)->max_stack_bytes;
	job->foreign_stack_bytes = state->settings.foreign_stack_bytes;
	memcpy(job->counters, state->settings.counters, sizeof(job->counters));
	job->budget = *budget;
	if (!processes_run_job(processes, process, &job->job)) {
		*slot = twin;
		return NULL;
	}
	copying_job_free(twin);
	reader->tools = TAKE(job->tools);
	*budget = job->budget;
	return NULL;
}

static bool has_moved(const struct thread_reader *reader, const struct thread_status *before)
{
	const struct thread_status *after =
		thread_scan_find(&reader->after, before->pid, before->tid);

	return !after || after->state == THREAD_RUNNING || after->switches != before->switches ||
	       after->space != before->space;
}

/* Code is true only if a thread that stood still kept it alive while it was read. */
static void accept_codes(struct collector *collector, struct copying_job *job,
			 const struct thread_copy *copy)
{
	const struct sample_record *record = &copy->detail.record;

	for (size_t i = 0; table_count(&job->codes) && i < record->python.frame_count; i++) {
		void *stored =
			table_find(&job->codes, &copy->python_frames[i].code_id, sizeof(uint64_t));
		struct code_copy code;

		if (!stored)
			continue;
		if (code_copy_parse(stored, SIZE_MAX, &code))
			collector_add_code(collector, &code);
		table_remove(&job->codes, stored);
	}
}

static void deliver(struct thread_reader *reader, struct copying_job *job, struct thread_copy *copy,
		    const struct thread_visitor *visitor)
{
	struct sample_record *record = &copy->detail.record;
	uint64_t kernel_addresses[MAX_WALKED_FRAMES];
	struct sample sample = { record,       kernel_addresses,
				 NULL,         copy->python_frames,
				 copy->stack,  &copy->task,
				 NULL,         copy->v8_frames,
				 copy->values, NULL,
				 NULL };
	struct thread_reading reading = {
		.status = copy->scanned->status,
		.detail = &copy->detail,
		.has_moved = has_moved(reader, copy->scanned->status),
		.may_gain_labels = copy->may_gain_labels,
	};

	if (reading.has_moved) {
		record->user_state = USER_MOVING;
		record->kernel_count = 0;
		record->python = (struct py_stack){ .thread_state = record->python.thread_state };
	}
	memcpy(kernel_addresses, scanned_kernel_addresses(copy->scanned->detail),
	       record->kernel_count * sizeof(uint64_t));
	/* Here even the first is a return address. */
	if (record->kernel_count)
		kernel_addresses[0]--;
	accept_codes(reader->collector, job, copy);
	if (!collector_observe(reader->collector, &sample, reader->selection, &reading.observation))
		return;
	reading.observation.gil = copy->gil;
	reading.observation.gil.holds &= !reading.has_moved;
	visitor->on_reading(visitor->context, &reading);
}

static struct error *read_threads(struct thread_reader *reader,
				  const struct thread_visitor *visitor)
{
	size_t budget = ROUND_BUDGET_BYTES;

	vector_for_each(thread, &reader->before.threads) {
		if (visitor->wants(visitor->context, thread) && thread->detail)
			TRY(add_to_jobs(reader, thread));
	}
	if (!reader->jobs.count)
		return NULL;
	vector_for_each(job, &reader->jobs)
		TRY(run_job(reader, job, &budget));
	TRY(scan(reader, &reader->after, false));

	/* The libraries that the stacks pass through may have been mapped just now. */
	collector_drain(reader->collector);
	vector_for_each(job, &reader->jobs) {
		vector_for_each(copy, &(*job)->threads) {
			if (copy->is_copied)
				deliver(reader, *job, copy, visitor);
		}
	}
	return NULL;
}

struct error *thread_reader_round(struct thread_reader *reader,
				  const struct thread_visitor *visitor)
{
	uint64_t began_at = collector_now(reader->collector);
	bool caught_up = collector_drain(reader->collector);

	reader->scanned_at = collector_now(reader->collector);
	TRY(scan(reader, &reader->before, true));

	/* If stacktap was held up, the scan is from long after `scanned_at` or the exits that were
	 * drained. Under overload a drain is slow by itself, and another would not catch up. */
	if (collector_now(reader->collector) - (caught_up ? began_at : reader->scanned_at) >
	    SLOW_SCAN_NS) {
		if (caught_up)
			collector_drain(reader->collector);
		reader->scanned_at = collector_now(reader->collector);
		TRY(scan(reader, &reader->before, true));
	}

	struct error *error = read_threads(reader, visitor);
	vector_for_each(job, &reader->jobs) {
		if (reader->tools && table_count(&(*job)->codes))
			python_walker_forget(reader->tools->walker);
		copying_job_free(*job);
	}
	reader->jobs.count = 0;
	return error;
}

void thread_reader_clear(struct thread_reader *reader)
{
	thread_scan_clear(&reader->before);
	thread_scan_clear(&reader->after);
	copying_tools_free(TAKE(reader->tools));
	vector_free(&reader->jobs);
}
