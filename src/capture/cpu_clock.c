#include "capture/cpu_clock.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "capture/kernel_support.h"

struct error *cpu_clock_add(struct cpu_clock *clock, int cpu, int program_fd, uint64_t period_ns)
{
	vector_for_each(timer, &clock->timers) {
		if (timer->cpu == cpu)
			return NULL;
	}

	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.exclude_idle = true,
	};
	AUTO_CLOSE int event_fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (event_fd < 0 && errno == ENODEV)
		return NULL; /* offline */
	if (event_fd < 0)
		return kernel_refusal(errno, "opening the sampling timer");

	AUTO_CLOSE int link_fd = bpf_link_create(program_fd, event_fd, BPF_PERF_EVENT, NULL);
	if (link_fd < 0)
		return kernel_refusal(errno, "attaching to the sampling timer");
	if (!vector_push(&clock->timers, (struct cpu_timer){ cpu, event_fd, link_fd }))
		return error_oom();
	take_fd(&event_fd);
	take_fd(&link_fd);
	return NULL;
}

struct error *cpu_clock_start(struct cpu_clock *clock, int program_fd, uint64_t period_ns)
{
	clock->program_fd = program_fd;
	clock->period_ns = period_ns;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		TRY(cpu_clock_add(clock, cpu, program_fd, period_ns));
	return NULL;
}

void cpu_clock_follow_cpus(struct cpu_clock *clock, uint64_t cpu_changes)
{
	if (!clock->period_ns || cpu_changes == clock->cpu_changes)
		return;
	cpu_clock_clear(clock);

	struct error *error = cpu_clock_start(clock, clock->program_fd, clock->period_ns);
	if (!error)
		clock->cpu_changes = cpu_changes;
	error_free(error);
}

void cpu_clock_stop(const struct cpu_clock *clock)
{
	vector_for_each(timer, &clock->timers)
		ioctl(timer->event_fd, PERF_EVENT_IOC_DISABLE, 0);
}

void cpu_clock_clear(struct cpu_clock *clock)
{
	vector_for_each(timer, &clock->timers) {
		close(timer->link_fd);
		close(timer->event_fd);
	}
	vector_free(&clock->timers);
}
