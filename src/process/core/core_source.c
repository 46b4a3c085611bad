#include "process/core/core_source.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "process/core/core_process.h"

/* A core names files only by their paths. They are numbered, as if on one local disk. */
#define DEVICE makedev(1, 0)

struct core_source {
	struct process_source base;
	struct core_process *process;
	struct change_queue changes;
};

static struct core_source *own(struct process_source *source)
{
	return (struct core_source *)source;
}

static uint64_t now(const struct process_source *source)
{
	(void)source;
	return monotonic_ns();
}

static void wait_for_nothing(struct process_source *source, uint64_t deadline, int fd)
{
	(void)source;
	(void)deadline;
	(void)fd;
}

static bool drain(struct process_source *source, const struct stream_sink *sink)
{
	change_queue_advance(&own(source)->changes, UINT64_MAX, sink->on_change, sink->context);
	return true;
}

static struct error *add_member(struct process_source *source, pid_t pid, enum member_flags flags,
				uint64_t *space)
{
	(void)flags;
	if (pid != own(source)->process->remains.pid)
		return error_new(ESRCH, NULL, "the core is not of process %d", pid);
	*space = CORE_SPACE;
	return NULL;
}

static bool find_member(struct process_source *source, pid_t pid, struct member *member)
{
	*member = (struct member){ .space = CORE_SPACE };
	return pid == own(source)->process->remains.pid;
}

static bool next_member(struct process_source *source, pid_t *pid)
{
	bool is_first = !*pid;

	*pid = own(source)->process->remains.pid;
	return is_first;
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
	(void)source;
	(void)pid;
	(void)space;
}

static int check_access(struct process_source *source, pid_t pid)
{
	(void)source;
	(void)pid;
	return 0;
}

static void find_no_workload(struct process_source *source, pid_t pid, uint64_t cgroup,
			     struct workload *workload)
{
	(void)source;
	(void)pid;
	(void)cgroup;
	(void)workload;
}

/* No target can block a read, and the core must be read by one thread only. */
static bool run_job(struct process_source *source, pid_t pid, struct job *job)
{
	(void)source;
	(void)pid;
	job->run(job);
	return true;
}

static int scan_mappings(struct process_source *source, pid_t pid)
{
	const struct core_process *process = own(source)->process;
	uint64_t vdso = core_file_auxiliary(&process->core, AT_SYSINFO_EHDR);
	struct process_change change = { CHANGE_MAP, monotonic_ns(), pid, pid,
					 .is_from_scan = true };

	vector_for_each(code, &process->files.code) {
		change.mapping =
			(struct mapping_change){ code->start, code->end, code->file_offset,
						 .path = code->start == vdso ? "[vdso]" : "" };
		if (code->file) {
			change.mapping.device = DEVICE;
			change.mapping.inode = code->file->number;
			change.mapping.path = code->file->path;
		}
		change_queue_add(&own(source)->changes, &change);
	}
	return 0;
}

static void leave_as_it_is(struct job *job)
{
	(void)job;
}

static void discard_opening(struct job *job)
{
	struct opened_file *result = &((struct opening *)job)->result;

	close_if_open(result->fd);
	close_if_open(result->root_fd);
	free(job);
}

static void open_file(struct core_process *process, const struct mapping_change *mapping,
		      struct opened_file *result)
{
	const struct core_mapping *noted = core_file_mapping(&process->core, mapping->start);
	struct core_mapped_file *file = core_mapped_files_at(&process->files, noted);

	result->fd = file ? core_mapped_files_open(&process->files, file) : -1;
	result->error = file ? file->error : ENOENT;
	if (result->fd < 0 || fstat(result->fd, &result->status) != 0)
		return;
	result->user = process->remains.user;
	result->image = code_layout_find_image(result->fd, mapping->file_offset, true);
	result->is_executable = !result->image.start && equals(file->path, process->program);
}

/* Checking a file reads the core, so that is done here and not in the job. */
static struct opening *new_opening(struct process_source *source,
				   const struct process_change *change, int known_root_fd)
{
	struct core_process *process = own(source)->process;
	struct opening *opening = calloc(1, sizeof(*opening));

	(void)known_root_fd;
	if (!opening)
		return NULL;
	opening->job = (struct job){ leave_as_it_is, discard_opening };
	opening->result.fd = -1;
	opening->result.file_offset = change->mapping.file_offset;
	opening->result.root_fd = fcntl(process->files.root_fd, F_DUPFD_CLOEXEC, 0);
	if (change->mapping.inode)
		open_file(process, &change->mapping, &opening->result);
	return opening;
}

static struct error *scan_threads(struct process_source *source, struct thread_scan *scan,
				  const pid_t *pids, size_t count, bool wants_details)
{
	(void)pids;
	(void)count;
	scan->threads.count = 0;
	vector_for_each(thread, &own(source)->process->threads) {
		struct scanned_thread scanned = { &thread->status,
						  wants_details ? &thread->detail : NULL };

		thread->detail.record.time = monotonic_ns();
		if (!vector_push(&scan->threads, scanned))
			return error_oom();
	}
	return NULL;
}

static void settle_thread(struct process_source *source, const struct thread_status *status)
{
	(void)source;
	(void)status;
}

static void unsettle_threads(struct process_source *source)
{
	(void)source;
}

static void free_source(struct process_source *source)
{
	change_queue_clear(&own(source)->changes);
	core_process_free(own(source)->process);
	free(source);
}

struct error *core_source_open(const char *path, const char *root, const struct logger *logger,
			       struct process_source **out)
{
	AUTO_FREE struct core_source *source = calloc(1, sizeof(*source));

	if (!source)
		return error_oom();
	TRY(core_process_open(path, root, logger, &source->process));
	source->base = (struct process_source){
		.now = now,
		.wait = wait_for_nothing,
		.drain = drain,
		.add_member = add_member,
		.find_member = find_member,
		.next_member = next_member,
		.describe_space = describe_space,
		.forget_space = forget_space,
		.check_access = check_access,
		.find_workload = find_no_workload,
		.memory = source->process->memory,
		.run_job = run_job,
		.scan_mappings = scan_mappings,
		.new_opening = new_opening,
		.vdso = source->process->vdso.count ? source->process->vdso.items : NULL,
		.vdso_size = source->process->vdso.count,
		.scan_threads = scan_threads,
		.settle_thread = settle_thread,
		.unsettle_threads = unsettle_threads,
		.free = free_source,
	};
	*out = &TAKE(source)->base;
	return NULL;
}
