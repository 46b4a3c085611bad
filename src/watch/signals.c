#include "watch/signals.h"

#include <signal.h>

/* The latest signal that was handled at this place, a fault before any other. */
static const struct handled_signal *handled_at(const struct handled_signals *handled, uint64_t pc,
					       uint64_t sp)
{
	const struct handled_signal *found = NULL;

	for (uint64_t age = MIN(handled->count, KEPT_HANDLED_SIGNALS); age; age--) {
		const struct handled_signal *entry =
			&handled->latest[(handled->count - age) % KEPT_HANDLED_SIGNALS];
		uint64_t advance = pc - entry->registers[REGISTER_PC];

		if ((advance == 0 ||
		     (advance == SIGNAL_CONTEXT_ADVANCE && entry->facts.code <= 0)) &&
		    entry->registers[REGISTER_SP] == sp &&
		    (!found || entry->facts.code > 0 || found->facts.code <= 0))
			found = entry;
	}
	return found;
}

/* A sandbox does a program's ordinary work in its handlers of these two, so a fault there is the
 * handler's own. */
static bool may_lead_to(const struct signal_facts *handled, const struct signal_facts *fatal)
{
	return !signal_is_fault(fatal) || (handled->number != SIGTRAP && handled->number != SIGSYS);
}

static bool is_from_outside(const struct signal_facts *fatal, uint32_t pid)
{
	return (fatal->sender && fatal->sender != pid) || fatal->number == SIGQUIT ||
	       fatal->number == SIGXCPU;
}

const struct handled_signal *signal_find_origin(struct collector *collector,
						const struct sample *sample)
{
	const struct sample_record *head = sample->head;
	const struct signal_detail *detail = &sample->event->signal;
	const struct process *process =
		detail->handled.count ? processes_for_sample(collector_processes(collector),
							     head->space, (pid_t)head->pid)
				      : NULL;
	const struct handled_signal *origin = NULL;
	native_frames frames = { 0 };

	if (!process || is_from_outside(&detail->facts, head->pid))
		return NULL;

	/* What a handler raises while it is blocked comes once the handler has returned. */
	if (!signal_is_fault(&detail->facts))
		origin = handled_at(&detail->handled, head->registers[REGISTER_PC],
				    head->registers[REGISTER_SP]);
	if (origin && origin->facts.code <= 0)
		origin = NULL;

	/* Otherwise only a handler that is still on the stack counts, the outermost of them. */
	stacks_unwind(collector_stacks(collector), process, sample, &frames);
	for (size_t i = 1; i < frames.count; i++) {
		const struct handled_signal *handled =
			frames.items[i - 1].is_signal_frame
				? handled_at(&detail->handled, frames.items[i].pc,
					     frames.items[i].stack_low)
				: NULL;

		if (handled && may_lead_to(&handled->facts, &detail->facts))
			origin = handled;
	}
	vector_free(&frames);
	return origin;
}
