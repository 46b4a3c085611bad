#include "native/jit/reader.h"

#include "base/time_share.h"

#define MAX_HINTS 65536
#define MAX_WAIT_FOR_SAMPLE_NS NS_PER_SECOND

/* A process's jobs get a tenth of a CPU, after a first second of it. Walks get half of that. */
static const struct time_share job_share = { NS_PER_SECOND, 10 };
#define TIME_PER_WALK_TIME 20

/* Each kind of job uses the members that it needs. */
struct jit_job {
	struct job job;
	void (*work)(struct jit_job *job);
	struct memory memory;
	pid_t other_tid; /* for a process whose first thread has ended */
	struct jit_descriptors descriptors;
	struct jit_entry entry;
	uint32_t digest;

	enum jit_finding finding;
	struct jit_hints hints;
	struct jit_object object;
	uint64_t cpu_ns;
};

static void clear_hints(struct jit_hints *hints)
{
	vector_free(&hints->entries);
	range_index_clear(&hints->code);
}

/* False once there is no more room. */
static bool add_hint(struct jit_job *job, const struct jit_entry *entry)
{
	struct jit_hints *hints = &job->hints;
	code_ranges code = { 0 };
	bool has_room = hints->entries.count < MAX_HINTS && hints->code.ranges.count < MAX_HINTS &&
			vector_push(&hints->entries, *entry);

	if (has_room)
		jit_object_add_code(&job->memory, entry, &code);
	vector_for_each(range, &code)
		has_room &= range_index_add(&hints->code, range->start, range->end - range->start,
					    (uint32_t)hints->entries.count - 1);
	vector_free(&code);
	return has_room;
}

static void walk(struct jit_job *job)
{
	struct jit_entry entry;
	uint64_t deadline = 0;

	for (size_t i = 0; i < job->descriptors.count; i++) {
		struct jit_walk list = { .memory = &job->memory,
					 .descriptor = job->descriptors.addresses[i],
					 .deadline = deadline };

		while (jit_walk_next(&list, &entry) && add_hint(job, &entry))
			continue;
		deadline = list.deadline;
	}
}

static void check(struct jit_job *job)
{
	uint32_t digest;

	if (jit_list_has(&job->memory, &job->entry) &&
	    jit_object_digest(&job->memory, &job->entry, &digest) && digest == job->digest)
		job->finding = JIT_REGISTERED;
}

/* The check comes last, so that the object and its code are known to belong together. */
static void fetch(struct jit_job *job)
{
	if (!jit_object_read(&job->memory, &job->entry, &job->object))
		return;
	job->digest = job->object.digest;
	check(job);
}

static bool can_read(const struct jit_job *job)
{
	return jit_list_is_readable(&job->memory,
				    job->entry.descriptor ?: job->descriptors.addresses[0]);
}

static void run_in_batch(struct job *base)
{
	struct jit_job *job = (struct jit_job *)base;

	if (!can_read(job))
		job->memory = memory_via(&job->memory, job->other_tid);
	job->finding = JIT_NOT_REGISTERED;
	job->work(job);
	if (job->finding != JIT_REGISTERED && !can_read(job))
		job->finding = JIT_PROCESS_GONE;
}

static void run(struct job *job)
{
	uint64_t started_at = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	memory_batch(run_in_batch, job);
	((struct jit_job *)job)->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_at;
}

static void clear_results(struct jit_job *job)
{
	clear_hints(&job->hints);
	jit_object_clear(&job->object);
}

static void discard(struct job *job)
{
	clear_results((struct jit_job *)job);
	free(job);
}

/* Runs a copy of `*request`, and leaves the results in that. */
static enum jit_finding perform(struct jit_reader *reader, struct jit_access *access,
				struct jit_job *request)
{
	struct process *process = processes_by_space(access->processes, access->process->space);
	uint64_t now = jit_access_now(access);

	if (!process || process->ended_at)
		return JIT_PROCESS_GONE;
	if (access->waited_ns > MAX_WAIT_FOR_SAMPLE_NS ||
	    !time_share_allows(&job_share, reader->busy_until, now))
		return JIT_NOT_READ;

	struct jit_job *job = malloc(sizeof(*job));
	if (!job)
		return JIT_NOT_READ;
	*job = *request;
	job->job = (struct job){ run, discard };
	job->memory = process->memory;
	job->other_tid = access->tid;
	if (!processes_run_job(access->processes, process, &job->job))
		return JIT_NOT_READ;
	*request = *job;
	free(job);
	access->waited_ns += jit_access_now(access) - now;
	time_share_charge(&job_share, &reader->busy_until, now, request->cpu_ns);
	return request->finding;
}

/* False unless the hints are from after the sample. */
static bool renew_hints(struct jit_reader *reader, struct jit_access *access)
{
	if (reader->walked_at >= access->time)
		return true;

	uint64_t now = jit_access_now(access);
	if (now < reader->walks_rest_until)
		return false;
	reader->descriptors = jit_descriptors_find(access->modules, access->process);

	struct jit_job job = { .work = walk, .descriptors = reader->descriptors };
	if (reader->descriptors.count && perform(reader, access, &job) == JIT_NOT_READ)
		return false;
	clear_hints(&reader->hints);
	reader->hints = job.hints;
	reader->walked_at = now;
	reader->walks_rest_until = now + job.cpu_ns * TIME_PER_WALK_TIME;
	return true;
}

/* A hint is good for one try. Compilers put their newest entry first. */
static enum jit_finding follow_hint(struct jit_reader *reader, struct jit_access *access,
				    uint64_t address, struct jit_entry *entry,
				    struct jit_object *object)
{
	const struct range *range = range_index_lowest(&reader->hints.code, address);
	struct jit_entry *hint = range ? &reader->hints.entries.items[range->value] : NULL;

	if (!hint || !hint->address)
		return JIT_NOT_REGISTERED;

	struct jit_job job = { .work = fetch, .entry = *hint };
	enum jit_finding finding = perform(reader, access, &job);
	if (finding != JIT_NOT_READ)
		*hint = (struct jit_entry){ 0 };
	if (finding != JIT_REGISTERED) {
		clear_results(&job);
		return finding;
	}
	*entry = job.entry;
	*object = job.object;
	return finding;
}

enum jit_finding jit_reader_fetch(struct jit_reader *reader, struct jit_access *access,
				  uint64_t address, struct jit_entry *entry,
				  struct jit_object *object)
{
	enum jit_finding finding = follow_hint(reader, access, address, entry, object);

	if (finding != JIT_NOT_REGISTERED || reader->walked_at >= access->time)
		return finding;
	return renew_hints(reader, access) ? follow_hint(reader, access, address, entry, object)
					   : JIT_NOT_READ;
}

enum jit_finding jit_reader_check(struct jit_reader *reader, struct jit_access *access,
				  const struct jit_entry *entry, uint32_t digest)
{
	struct jit_job job = { .work = check, .entry = *entry, .digest = digest };

	return perform(reader, access, &job);
}

void jit_reader_clear(struct jit_reader *reader)
{
	clear_hints(&reader->hints);
}
