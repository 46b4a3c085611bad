#include "capture/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "capture.skel.h"
#include "capture/kernel_support.h"

#define MIN_RING_BYTES (2U << 20)
#define MAX_RING_BYTES (64U << 20)
#define RING_BYTES_PER_CPU (512U << 10)
#define DEEPEST_STACKS_PER_RING 4
#define CODE_SETS 4096
#define MAX_HANDLING_THREADS 2048

struct programs {
	struct capture_bpf *skeleton;
};

/* libbpf's print callback has no context, so this holds one for the duration of a load. */
static _Thread_local const struct logger *load_logger;

__attribute__((format(printf, 2, 0))) static int
forward_libbpf_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *text;
	char *rest;

	if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0)
		return 0;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		log_detail(load_logger, "%s", line);
	free(text);
	return 0;
}

static uint32_t choose_ring_bytes(const struct capture_options *options)
{
	uint64_t wanted = MAX((uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * RING_BYTES_PER_CPU,
			      (uint64_t)options->max_stack_bytes * DEEPEST_STACKS_PER_RING);
	uint32_t bytes = MIN_RING_BYTES;

	while (bytes < wanted && bytes < MAX_RING_BYTES)
		bytes *= 2;
	return bytes;
}

static void watch_machine(struct capture_bpf *skeleton)
{
	bool has_hotplug = access("/sys/devices/system/cpu/hotplug", F_OK) == 0;
	bool has_modules = access("/proc/modules", F_OK) == 0;

	bpf_program__set_autoload(skeleton->progs.on_cpu_change, has_hotplug);
	bpf_program__set_autoload(skeleton->progs.on_module_load, has_modules);
	bpf_program__set_autoload(skeleton->progs.on_module_free, has_modules);
}

static void configure_events(struct capture_bpf *skeleton, const struct event_settings *events)
{
	uint32_t cpus = (uint32_t)libbpf_num_possible_cpus();
	uint32_t slots = cpus * (1 + EVENT_SLOTS_PER_CPU);

	skeleton->rodata->settings.events = *events;
	skeleton->rodata->settings.events.cpu_count = cpus;
	bpf_program__set_autoload(skeleton->progs.on_signal, events->has_signals);
	bpf_program__set_autoload(skeleton->progs.on_call, events->has_calls);
	bpf_program__set_autoload(skeleton->progs.on_throw, events->has_throws);
	bpf_program__set_autoload(skeleton->progs.on_call_entry, events->stall_ns);
	bpf_program__set_autoload(skeleton->progs.on_call_exit, events->stall_ns);
	bpf_program__set_autoload(skeleton->progs.on_signal_sent, events->has_signal_rules);
	bpf_program__set_autoload(skeleton->progs.on_thread_exit, events->crash_rule);
	if (events->crash_rule)
		bpf_map__set_max_entries(skeleton->maps.handled_signals, MAX_HANDLING_THREADS);
	if (events->stall_ns)
		bpf_map__set_max_entries(skeleton->maps.stall_marks, MAX_STALL_MARKS);
	if (!events->has_signals && !events->has_calls && !events->has_throws)
		return;
	bpf_map__set_max_entries(skeleton->maps.scratches, slots);
	bpf_map__set_max_entries(skeleton->maps.python_frames, slots);
	bpf_map__set_max_entries(skeleton->maps.event_details, slots);
}

static void configure(struct capture_bpf *skeleton, const struct capture_options *options)
{
	uint32_t cpus = (uint32_t)libbpf_num_possible_cpus();
	struct capture_settings settings = {
		.max_python_frames = options->max_python_frames,
		.max_stack_bytes = options->max_stack_bytes,
		.code_sets = CODE_SETS,
		.ring_bytes = choose_ring_bytes(options),
		.follow_children = options->follow_children,
		.has_pattern = options->has_pattern,
		.use_frame_pointers = options->use_frame_pointers,
	};

	skeleton->rodata->settings = settings;
	watch_machine(skeleton);
	bpf_program__set_autoload(skeleton->progs.on_cgroup_move, options->follow_cgroup_moves);
	bpf_program__set_autoload(skeleton->progs.scan_thread, options->scans_threads);
	bpf_program__set_autoattach(skeleton->progs.scan_thread, false);
	bpf_map__set_max_entries(skeleton->maps.samples, settings.ring_bytes);
	bpf_map__set_max_entries(skeleton->maps.sent_code, settings.code_sets);
	bpf_map__set_max_entries(skeleton->maps.scratches, cpus);
	bpf_map__set_max_entries(skeleton->maps.python_frames, cpus);
	bpf_map__set_value_size(skeleton->maps.python_frames,
				settings.max_python_frames * sizeof(struct managed_frame));
	configure_events(skeleton, &options->events);
}

static struct error *load(struct programs *programs, const struct capture_options *options)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct capture_bpf *skeleton = programs->skeleton = capture_bpf__open();

	if (!skeleton)
		return kernel_refusal(errno, "opening the BPF programs");
	configure(skeleton, options);
	if (capture_bpf__load(skeleton) != 0)
		return kernel_refusal(errno, "loading the BPF programs");
	if (bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.find_own_namespace), &run) != 0)
		return kernel_refusal(errno, "finding this process's PID namespace");
	if ((pid_t)run.retval != gettid())
		return kernel_refusal(EPROTO, "reading process ids from BPF");
	if (capture_bpf__attach(skeleton) != 0)
		return kernel_refusal(errno, "attaching to the scheduler's tracepoints");
	return NULL;
}

struct error *programs_load(const struct capture_options *options, struct programs **out)
{
	TRY(kernel_support_check(options->allow_unsafe_kernel));

	struct programs *programs = calloc(1, sizeof(*programs));
	if (!programs)
		return error_oom();

	libbpf_set_print(forward_libbpf_message);
	load_logger = options->logger;
	struct error *error = load(programs, options);
	load_logger = NULL;

	if (error)
		programs_free(programs);
	else
		*out = programs;
	return error;
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	capture_bpf__destroy(programs->skeleton);
	free(programs);
}

struct capture_bpf *programs_skeleton(const struct programs *programs)
{
	return programs->skeleton;
}

int programs_sampler_fd(const struct programs *programs)
{
	return bpf_program__fd(programs->skeleton->progs.on_cpu_clock);
}

int programs_scanner_fd(const struct programs *programs)
{
	return bpf_program__fd(programs->skeleton->progs.scan_thread);
}

void programs_want_details(struct programs *programs, bool wanted)
{
	programs->skeleton->bss->wants_details = wanted;
}

void programs_settle_thread(struct programs *programs, const struct thread_status *status)
{
	programs->skeleton->bss->settled_threads[status->tid % SETTLED_THREAD_SLOTS] =
		settled_thread_mark(status);
}

void programs_unsettle_threads(struct programs *programs)
{
	memset(programs->skeleton->bss->settled_threads, 0,
	       sizeof(programs->skeleton->bss->settled_threads));
}

int programs_sample_ring_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.samples);
}

int programs_lifecycle_ring_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.lifecycle);
}

uint64_t programs_lost_samples(const struct programs *programs)
{
	return __atomic_load_n(&programs->skeleton->bss->lost_samples, __ATOMIC_RELAXED);
}

uint64_t programs_lost_lifecycle_records(const struct programs *programs)
{
	return __atomic_load_n(&programs->skeleton->bss->lost_lifecycle_records, __ATOMIC_RELAXED);
}

uint64_t programs_clock_offset(const struct programs *programs)
{
	return programs->skeleton->bss->clock_offset_ns;
}

uint64_t programs_cpu_changes(const struct programs *programs)
{
	return __atomic_load_n(&programs->skeleton->bss->cpu_changes, __ATOMIC_RELAXED);
}

uint64_t programs_modules_changed_at(const struct programs *programs)
{
	return __atomic_load_n(&programs->skeleton->bss->modules_changed_at, __ATOMIC_RELAXED);
}

void programs_open_scope(struct programs *programs, uint64_t cgroup)
{
	programs->skeleton->bss->scope_cgroup = cgroup;
	__atomic_store_n(&programs->skeleton->bss->has_scope, true, __ATOMIC_SEQ_CST);
}

bool programs_find_cgroup(const struct programs *programs, uint64_t id, struct cgroup_names *names)
{
	return !bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.cgroup_names), &id,
				    names) &&
	       names->is_complete;
}

void programs_set_familiar(struct programs *programs, dev_t device, ino_t inode, bool is_familiar)
{
	struct program_id id = { inode, major(device), minor(device) };
	int fd = bpf_map__fd(programs->skeleton->maps.familiar_programs);

	if (is_familiar)
		bpf_map_update_elem(fd, &id, &is_familiar, BPF_ANY);
	else
		bpf_map_delete_elem(fd, &id);
}

bool programs_next_member(const struct programs *programs, pid_t *pid)
{
	return !bpf_map_get_next_key(bpf_map__fd(programs->skeleton->maps.members), pid, pid);
}

bool programs_find_member(const struct programs *programs, pid_t pid, struct member *member)
{
	return bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.members), &pid, member) ==
	       0;
}

struct error *programs_add_member(struct programs *programs, pid_t pid, enum member_flags flags,
				  uint64_t *space)
{
	struct capture_bpf *skeleton = programs->skeleton;
	struct member member = {
		.space = __atomic_add_fetch(&skeleton->bss->last_space, 1, __ATOMIC_RELAXED),
		.flags = flags,
	};

	if (bpf_map_update_elem(bpf_map__fd(skeleton->maps.members), &pid, &member, BPF_NOEXIST) &&
	    !(errno == EEXIST && programs_find_member(programs, pid, &member)))
		return error_system(errno, "observe fewer processes", "adding process %d", pid);
	*space = member.space;
	return NULL;
}

bool programs_describe_space(struct programs *programs, uint64_t space,
			     const struct space_settings *settings)
{
	return bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.spaces), &space, settings,
				   BPF_ANY) == 0;
}

void programs_forget_space(struct programs *programs, pid_t pid, uint64_t space)
{
	struct member member;

	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.spaces), &space);
	if (programs_find_member(programs, pid, &member) && member.space == space)
		bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.members), &pid);
}
