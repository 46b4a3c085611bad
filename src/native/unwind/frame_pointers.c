#include "native/unwind/code_site.h"
#include "native/unwind/unwind.h"

/* What the kernel's next address is to a frame. */
enum link {
	LINK_ROOT,
	LINK_CALLER,
	LINK_ANCESTOR, /* the frame left the register alone, so at least its caller is missing */
	LINK_GARBAGE,
};

static enum link link_from(const struct unwind_rule *rule)
{
	/* Where nothing is known, the user's word that there are frame pointers stands. */
	if (!rule || rule->kind == RULE_MISSING)
		return LINK_CALLER;
	if (rule->kind == RULE_ROOT)
		return LINK_ROOT;
	if (rule->keeps_frame_pointer)
		return LINK_CALLER;
	/* A C library built without frame pointers ends the chain here, just short of the root. */
	if (rule->start == START_CALL)
		return LINK_ROOT;
	if (rule->kind != RULE_DAMAGED &&
	    (rule->is_signal_frame || rule->registers[REGISTER_FP].kind == RECOVER_UNCHANGED))
		return LINK_ANCESTOR;
	return LINK_GARBAGE;
}

enum cause unwind_from_addresses(const uint64_t *addresses, size_t count,
				 const struct code_map *code, native_frames *frames)
{
	enum link link = LINK_CALLER;
	struct site_finder finder = { .code = code };
	struct native_frame frame;
	const struct unwind_rule *rule;

	frames->count = 0;
	for (size_t i = 0; i < count && link != LINK_GARBAGE; i++) {
		bool is_mapped = code_site_locate(&finder, addresses[i], i > 0, &frame, &rule);

		if (finder.is_exhausted)
			return CAUSE_STACK_DROPPED;
		if (i > 0 && (!is_mapped || !code_site_may_be_return(rule)))
			break;
		if ((link == LINK_ANCESTOR && !vector_push(frames, (struct native_frame){ 0 })) ||
		    !vector_push(frames, frame))
			return CAUSE_NATIVE_DEPTH;
		if (!is_mapped)
			return CAUSE_UNMAPPED_CODE;
		link = link_from(rule);
		if (link == LINK_ROOT)
			return CAUSE_NONE;
	}
	return CAUSE_FRAME_POINTERS;
}
