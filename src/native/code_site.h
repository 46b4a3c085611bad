#pragma once

#include "native/unwind.h"

/* A run-time address, with what is known about the code there. */
struct code_site {
	struct native_frame frame;
	/* NULL where there is no image. Valid until the next site is located. */
	const struct unwind_rule *rule;
};

/* False if nothing executable is at `pc`; the frame then has its pc and nothing else. */
static inline bool code_site_locate(const struct code_map *code, uint64_t pc, bool is_return,
				    struct code_site *site)
{
	struct native_frame *frame = &site->frame;

	*site = (struct code_site){ .frame.pc = pc - is_return };
	if (!code->locate(code->context, frame->pc, &frame->place)) {
		frame->place = (struct code_place){ 0 };
		return false;
	}
	if (!frame->place.cfi)
		return true;

	site->rule = cfi_rule_at(frame->place.cfi, frame->place.address + is_return, is_return);
	frame->is_signal_frame = site->rule->is_signal_frame;
	if (site->rule->arrival == ARRIVAL_PLANTED) {
		frame->pc += is_return;
		frame->place.address += is_return;
	}
	return true;
}

/* Generated code cannot be read, so any address in it may be one. */
static inline bool code_site_may_be_return(const struct code_site *site)
{
	return !site->rule || site->rule->arrival != ARRIVAL_NONE;
}
