#include "runtime/host.h"

void runtime_host_publish(const struct runtime_host *host, const struct process *process)
{
	if (!host->source->describe_space(host->source, process->space,
					  &process_state(process)->settings))
		log_detail(host->logger, "no room in BPF for process %d", process->pid);
}

void runtime_host_widen_foreign_stacks(const struct runtime_host *host, struct process *process,
				       uint32_t copied_bytes)
{
	struct process_state *state = process_state(process);
	uint64_t wanted = MIN(2 * (uint64_t)copied_bytes, MAX_STACK_BYTES);

	if (!state || state->settings.foreign_stack_bytes >= wanted)
		return;
	state->settings.foreign_stack_bytes = wanted;
	runtime_host_publish(host, process);
}
