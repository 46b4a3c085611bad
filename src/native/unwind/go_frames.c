#include "native/unwind/go_frames.h"

#include "native/unwind/go_layout.h"

#define MAX_FRAME_BYTES (INT32_MAX - 4 * WORD_BYTES)

static const struct {
	const char *name;
	enum go_role role;
} roles[] = {
	{ "runtime.systemstack", GO_CALLS_RUNTIME },
	{ "runtime.asmcgocall", GO_CALLS_C },
	{ "runtime.cgocallback", GO_CALLS_BACK },
	{ "crosscall2", GO_IS_CALLED_BY_C },
	{ "runtime.mcall", GO_PARKS },
	{ "runtime.morestack", GO_GROWS },
	{ "gogo", GO_RESUMES },
	{ "runtime.execute", GO_REPLACES_ROUTINE },
	{ "runtime.coroswitch_m", GO_REPLACES_ROUTINE },
	{ "runtime.recovery", GO_REPLACES_ROUTINE },
};

static enum go_role role_of(const struct go_function *function, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		if (!equals(name, roles[i].name))
			continue;
		/* The wrapper that lets Go code call a function in assembly has the same name. */
		if (roles[i].role == GO_IS_CALLED_BY_C || roles[i].role == GO_REPLACES_ROUTINE ||
		    (function->flags & GO_FLAG_WRITES_SP))
			return roles[i].role;
	}
	return GO_NO_ROLE;
}

static void describe_frame(const struct go_table *table, const struct go_function *function,
			   struct go_frame *frame, struct unwind_rule *rule)
{
	frame->size = go_table_value_at(table, function, function->size_series, frame->address);
	frame->prologue_size = MIN(go_table_prologue_size(table, function), frame->size);
	/* For a function with a role, go_switches.c finds the stack pointer that the size is of. */
	frame->may_have_switched = (function->flags & GO_FLAG_WRITES_SP) && !rule->go_role &&
				   frame->address != function->extent.address;

	if (frame->may_have_switched && frame->size == 0)
		rule->switches_stack = true;
	else if (frame->size >= 0 && frame->size < MAX_FRAME_BYTES)
		go_layout_describe(frame, rule);
}

bool go_frames_rule_at(const struct go_table *table, uint64_t address, bool is_return,
		       struct unwind_rule *rule)
{
	struct go_function function;

	/* Go never ends a function with a call, so a return address needs no adjustment. It must
	 * not get one either: preemption makes the address of any instruction a return address. */
	if (!go_table_function_at(table, address, &function))
		return false;

	const char *name = go_table_string(table->names, function.name) ?: "";
	*rule = (struct unwind_rule){
		.arrival = ARRIVAL_INJECTED,
		.interrupts_caller = equals(name, "runtime.asyncPreempt"),
		.go_role = role_of(&function, name),
	};

	struct go_frame frame = {
		.image = table->image,
		.address = address,
		.is_return = is_return,
		.is_injected = rule->interrupts_caller || equals(name, "runtime.sigpanic"),
	};
	/* Go's own walk ends at its signal handler, but the kernel's frame lies beyond. */
	if ((function.flags & GO_FLAG_TOP_FRAME) && !equals(name, "runtime.sigtramp"))
		rule->kind = RULE_ROOT;
	else if (rule->go_role != GO_IS_CALLED_BY_C)
		describe_frame(table, &function, &frame, rule);
	return true;
}
