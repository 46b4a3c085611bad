#include "replay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define FUNCTION_BYTES 16

static const char *const functions[] = { "compute", "parse", "read_file", "take_lock" };

static uint64_t address_of(const char *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (equals(function, functions[i]))
			return REPLAY_CODE + i * FUNCTION_BYTES;
	}
	fail_msg("the program has no function %s", function);
	return 0;
}

static struct replay *replay_of(struct process_source *source)
{
	return (struct replay *)source;
}

static uint64_t now(const struct process_source *source)
{
	return ((const struct replay *)source)->now;
}

static void do_not_wait(struct process_source *source, uint64_t deadline, int fd)
{
	(void)source;
	(void)deadline;
	(void)fd;
}

static bool drain(struct process_source *source, const struct stream_sink *sink)
{
	struct replay *replay = replay_of(source);

	vector_for_each(record, &replay->samples) {
		change_queue_advance(&replay->changes, record->time, sink->on_change,
				     sink->context);
		sink->on_sample(sink->context, &(struct sample){ .head = record });
	}
	replay->samples.count = 0;
	change_queue_advance(&replay->changes, replay->now, sink->on_change, sink->context);
	return !replay->is_overloaded;
}

static struct member *member_of(const struct replay *replay, pid_t pid)
{
	return table_find(&replay->members, &pid, sizeof(pid));
}

uint64_t replay_new_space(struct replay *replay, pid_t pid)
{
	struct member *member = table_ensure(&replay->members, &pid, sizeof(pid), sizeof(*member));

	assert_non_null(member);
	*member = (struct member){ .space = ++replay->last_space };
	return member->space;
}

static struct error *add_member(struct process_source *source, pid_t pid, enum member_flags flags,
				uint64_t *space)
{
	const struct member *known = member_of(replay_of(source), pid);

	(void)flags;
	*space = known ? known->space : replay_new_space(replay_of(source), pid);
	return NULL;
}

static bool find_member(struct process_source *source, pid_t pid, struct member *member)
{
	const struct member *known = member_of(replay_of(source), pid);

	if (known)
		*member = *known;
	return known != NULL;
}

static bool next_member(struct process_source *source, pid_t *pid)
{
	const struct member *last = member_of(replay_of(source), *pid);
	const struct member *next =
		last ? table_next(last) : table_first(&replay_of(source)->members);

	if (next)
		*pid = *(const pid_t *)table_key(next);
	return next != NULL;
}

static bool describe_space(struct process_source *source, uint64_t space,
			   const struct space_settings *settings)
{
	(void)source;
	(void)space;
	(void)settings;
	return true;
}

static void forget_space(struct process_source *source, pid_t pid, uint64_t space)
{
	struct member *member = member_of(replay_of(source), pid);

	if (member && member->space == space)
		table_remove(&replay_of(source)->members, member);
}

static int check_access(struct process_source *source, pid_t pid)
{
	const struct member *member = member_of(replay_of(source), pid);

	return member && !(member->flags & MEMBER_EXITED) ? 0 : ESRCH;
}

static void find_workload(struct process_source *source, pid_t pid, uint64_t cgroup,
			  struct workload *workload)
{
	(void)source;
	(void)pid;
	(void)cgroup;
	(void)workload;
}

static bool read_nothing(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	(void)memory;
	(void)address;
	(void)buffer;
	(void)size;
	return false;
}

static bool run_job(struct process_source *source, pid_t pid, struct job *job)
{
	struct replay *replay = replay_of(source);

	(void)pid;
	replay->job_count++;
	(replay->is_blocked ? job->discard : job->run)(job);
	return !replay->is_blocked;
}

static int scan_mappings(struct process_source *source, pid_t pid)
{
	struct mapping_change code = { REPLAY_CODE, REPLAY_CODE + PAGE_BYTES, PAGE_BYTES,
				       .inode = 1, .path = "/program" };

	replay_of(source)->mapping_scan_count++;
	replay_change(replay_of(source), (struct process_change){ CHANGE_MAP, .pid = pid,
								  .tid = pid, .mapping = code });
	return 0;
}

static void leave_as_it_is(struct job *job)
{
	(void)job;
}

static void discard_opening(struct job *job)
{
	close_if_open(((struct opening *)job)->result.fd);
	free(job);
}

static struct opening *new_opening(struct process_source *source,
				   const struct process_change *change, int known_root_fd)
{
	struct opening *opening = calloc(1, sizeof(*opening));

	(void)known_root_fd;
	assert_non_null(opening);
	replay_of(source)->now += replay_of(source)->opening_ns;
	replay_of(source)->opening_count += change->mapping.inode != 0;
	opening->job = (struct job){ leave_as_it_is, discard_opening };
	opening->result = (struct opened_file){
		.fd = openat(replay_of(source)->workshop->fd, "program", O_RDONLY | O_CLOEXEC),
		.is_generated = change->mapping.origin.end,
		.file_offset = change->mapping.file_offset,
		.root_fd = -1,
	};
	assert_int_equal(fstat(opening->result.fd, &opening->result.status), 0);
	return opening;
}

static struct sample_record record_of(const struct replay *replay, pid_t pid, pid_t tid,
				      const char *function)
{
	struct sample_record record = { .time = replay->now,
					.space = member_of(replay, pid)->space,
					.pid = (uint32_t)pid,
					.tid = (uint32_t)tid,
					.process_name = "program",
					.thread_name = "thread" };

	record.registers[REGISTER_PC] = function ? address_of(function) : 0;
	return record;
}

struct scanned_pair {
	struct thread_status status;
	struct thread_detail detail;
};

static struct scanned_pair scan_thread(const struct replay *replay,
				       const struct replayed_thread *thread)
{
	struct sample_record record = record_of(replay, thread->pid, thread->tid, thread->function);
	uint64_t runs = thread->is_restless ? replay->thread_scan_count : 0;

	record.python.thread_state = thread->thread_state;
	return (struct scanned_pair){
		.status = { .space = record.space,
			    .pid = record.pid,
			    .tid = record.tid,
			    .switches = thread->sleeps + thread->preemptions + runs,
			    .voluntary_switches = thread->sleeps + runs,
			    .cpu_ns = SECONDS(thread->cpu),
			    .queued_ns = SECONDS(thread->queued),
			    .started_at = thread->born ? REPLAY_START + SECONDS(thread->born) : 1,
			    .identity = thread->identity ?: record.tid,
			    .state = thread->state,
			    .process_name = "program",
			    .thread_name = "thread" },
		.detail = { .record = record,
			    .system_call = -1,
			    .off_cpu_ns = SECONDS(thread->off_cpu) },
	};
}

static struct error *scan_threads(struct process_source *source, struct thread_scan *scan,
				  const pid_t *pids, size_t count, bool wants_details)
{
	struct replay *replay = replay_of(source);

	(void)pids;
	(void)count;
	if (replay->before_scan)
		TAKE(replay->before_scan)(replay);
	replay->thread_scan_count++;
	scan->threads.count = 0;
	assert_true(
		vector_reserve(&scan->bytes, replay->threads.count * sizeof(struct scanned_pair)));

	struct scanned_pair *pair = (struct scanned_pair *)scan->bytes.items;
	vector_for_each(thread, &replay->threads) {
		bool has_detail = wants_details && thread->state != THREAD_RUNNING;

		*pair = scan_thread(replay, thread);
		assert_true(
			vector_push(&scan->threads,
				    (struct scanned_thread){ &pair->status,
							     has_detail ? &pair->detail : NULL }));
		pair++;
	}
	return NULL;
}

static void settle_thread(struct process_source *source, const struct thread_status *status)
{
	(void)source;
	(void)status;
}

static void do_nothing(struct process_source *source)
{
	(void)source;
}

static void keep_warning(void *context, enum log_level level, const char *message)
{
	struct replay *replay = context;
	size_t length = strlen(replay->warnings);

	if (level == LOG_LEVEL_WARNING)
		snprintf(replay->warnings + length, sizeof(replay->warnings) - length, "%s\n",
			 message);
}

int replay_set_up(void **state)
{
	struct replay *replay = calloc(1, sizeof(*replay));

	if (!replay || workshop_set_up(state) != 0) {
		free(replay);
		return -1;
	}
	replay->workshop = *state;
	*state = replay;
	replay->now = REPLAY_START;
	replay->logger = (struct logger){ keep_warning, replay };
	replay->source = (struct process_source){
		.now = now,
		.wait = do_not_wait,
		.drain = drain,
		.add_member = add_member,
		.find_member = find_member,
		.next_member = next_member,
		.describe_space = describe_space,
		.forget_space = forget_space,
		.check_access = check_access,
		.find_workload = find_workload,
		.memory.read = read_nothing,
		.run_job = run_job,
		.scan_mappings = scan_mappings,
		.new_opening = new_opening,
		.scan_threads = scan_threads,
		.settle_thread = settle_thread,
		.unsettle_threads = do_nothing,
		.free = do_nothing,
	};
	workshop_run(
		replay->workshop,
		"for name in %s %s %s %s; do echo \".globl $name; .type $name, @function; $name: "
		".cfi_startproc; .cfi_undefined rip; .fill %d, 1, 0x90; .cfi_endproc; "
		".size $name, . - $name\"; done | "
		"gcc -shared -nostdlib -Wl,-z,separate-code -o program -x assembler -",
		functions[0], functions[1], functions[2], functions[3], FUNCTION_BYTES);
	return 0;
}

int replay_tear_down(void **state)
{
	struct replay *replay = *state;

	*state = replay->workshop;
	table_clear(&replay->members);
	change_queue_clear(&replay->changes);
	vector_free(&replay->samples);
	vector_free(&replay->threads);
	free(replay);
	return workshop_tear_down(state);
}

void replay_at(struct replay *replay, double seconds)
{
	replay->now = REPLAY_START + SECONDS(seconds);
}

void replay_change(struct replay *replay, struct process_change change)
{
	change.time = replay->now;
	change_queue_add(&replay->changes, &change);
}

void replay_samples(struct replay *replay, pid_t pid, pid_t tid, const char *function,
		    unsigned int count, uint64_t timer_period_ns)
{
	struct sample_record record = record_of(replay, pid, tid, function);

	record.timer_period_ns = (uint32_t)timer_period_ns;
	while (count--)
		assert_true(vector_push(&replay->samples, record));
}

void replay_set_threads(struct replay *replay, const struct replayed_thread *threads, size_t count)
{
	replay->threads.count = 0;
	assert_true(vector_append(&replay->threads, threads, count));
}
