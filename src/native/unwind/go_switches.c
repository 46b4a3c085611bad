#include "native/unwind/go_switches.h"

#include "native/unwind/go_layout.h"

/* A function that changes to the system stack puts at most this much on it. One that was called
 * there is further down, below the frame of its caller. */
#define MOST_SWITCH_BYTES 24

/* Up to Go 1.21, asmcgocall took more on x86-64. It kept the goroutine there, and its depth. */
#define MOST_OLD_C_CALL_BYTES 72
#define OLD_C_CALL_DEPTH 40
#define OLD_C_CALL_ROUTINE 48

void go_switches_begin(struct go_switches *switches, const struct stack_copy *stack)
{
	switches->stack = stack;
	if (stack->go && stack->go->system_sp)
		switches->thread = *stack->go;
}

static bool holds(const struct go_switches *switches, uint64_t address, uint64_t expected)
{
	uint64_t word;

	return !stack_copy_read(switches->stack, address, &word) && word == expected;
}

static bool is_on_goroutine(const struct go_switches *switches, uint64_t sp)
{
	return go_stack_holds(&switches->thread.stack, sp);
}

static bool has_switched(const struct go_switches *switches, uint64_t sp, enum go_role role)
{
	const struct go_thread *thread = &switches->thread;
	uint64_t used = thread->system_sp - sp;

	return used <= MOST_SWITCH_BYTES ||
	       (role == GO_CALLS_C && used <= MOST_OLD_C_CALL_BYTES &&
		holds(switches, sp + OLD_C_CALL_ROUTINE, thread->routine) &&
		holds(switches, sp + OLD_C_CALL_DEPTH, thread->stack.high - thread->parked_sp));
}

bool go_switches_is_root(const struct go_switches *switches, const struct frame_state *state,
			 const struct unwind_rule *rule)
{
	return (rule->go_role == GO_PARKS || rule->go_role == GO_GROWS) &&
	       has_switched(switches, state->values[REGISTER_SP], rule->go_role) &&
	       (!switches->thread.routine || switches->has_other_routine);
}

static void set(struct frame_state *state, int number, uint64_t value)
{
	state->values[number] = value;
	state->lost[number] = CAUSE_NONE;
}

/* The runtime frees a stack only after it has noted the new one, so a copy is good if the bounds
 * were the same before and after it. Moving a stack changes no return address in it. */
static bool return_to_goroutine(const struct go_switches *switches, struct frame_state *state,
				struct unwind_rule *rule)
{
	const struct go_thread *thread = &switches->thread;

	if (!is_on_goroutine(switches, thread->parked_sp) ||
	    !holds(switches, thread->routine, thread->stack.low) ||
	    !holds(switches, thread->routine + WORD_BYTES, thread->stack.high))
		return false;
	set(state, REGISTER_SP, thread->parked_sp);
	rule->switches_stack = true;
	return true;
}

/* mcall and morestack never return, so what they save is their caller's registers. */
static bool leave_parking(const struct go_switches *switches, struct frame_state *state,
			  bool is_return, struct unwind_rule *rule)
{
	const struct go_thread *thread = &switches->thread;
	uint64_t sp = state->values[REGISTER_SP];

	if (is_on_goroutine(switches, sp) && !go_layout_has_lost_return(state->values, is_return))
		return true;
	if (sp != thread->parked_sp && !has_switched(switches, sp, rule->go_role))
		return false;

	*rule = (struct unwind_rule){ .kind = RULE_STATED,
				      .cfa = recover_sum(REGISTER_SP, 0),
				      .registers[REGISTER_PC] = recover_sum(REGISTER_PC, 0) };
	set(state, REGISTER_PC, thread->parked_pc);
	if (!CALL_PUSH_BYTES)
		set(state, REGISTER_RETURN, thread->parked_link);
	return return_to_goroutine(switches, state, rule);
}

/* systemstack and asmcgocall change stacks only if a goroutine calls them. */
static bool leave_call(const struct go_switches *switches, struct frame_state *state,
		       bool is_return, struct unwind_rule *rule)
{
	uint64_t sp = state->values[REGISTER_SP];

	if (is_on_goroutine(switches, sp))
		return true;
	if (has_switched(switches, sp, rule->go_role))
		return return_to_goroutine(switches, state, rule);
	if (rule->go_role == GO_CALLS_RUNTIME)
		return !is_return;

	/* asmcgocall has only aligned the stack. Without a frame, it keeps the old pointer. */
	uint64_t unaligned = go_layout_sp_by_frame_pointer(rule, state->values[REGISTER_FP]);
	enum cause cause =
		rule->cfa.offset == CALL_PUSH_BYTES
			? stack_copy_read(switches->stack, sp + OLD_C_CALL_DEPTH, &unaligned)
			: state->lost[REGISTER_FP];
	if (!is_return || cause || unaligned - sp > MOST_OLD_C_CALL_BYTES)
		return false;
	set(state, REGISTER_SP, unaligned);
	return true;
}

/* cgocallback has a frame of the same size on each stack. The goroutine's lies right below the call
 * of C, and the other keeps the `system_sp` of that call. */
static bool leave_callback(struct go_switches *switches, struct frame_state *state,
			   struct unwind_rule *rule)
{
	struct go_thread *thread = &switches->thread;
	uint64_t sp = state->values[REGISTER_SP];

	if (is_on_goroutine(switches, sp)) {
		thread->parked_sp = sp + (uint64_t)rule->cfa.offset;
		sp = thread->system_sp;
		set(state, REGISTER_SP, sp);
		rule->switches_stack = true;
	}
	if (sp != thread->system_sp)
		return true;

	uint64_t previous;
	if (stack_copy_read(switches->stack, go_layout_saved_system_sp(sp), &previous))
		return false;
	thread->system_sp = previous;
	return true;
}

/* A thread that C has started may have notes only during a callback. On either stack, cgocallback
 * keeps the frame pointer of its frame on the system stack. */
static bool is_outside_callback(const struct frame_state *state, const struct unwind_rule *rule)
{
	return rule->go_role == GO_CALLS_BACK &&
	       (!rule->keeps_frame_pointer ||
		(!state->lost[REGISTER_FP] &&
		 go_layout_sp_by_frame_pointer(rule, state->values[REGISTER_FP]) ==
			 state->values[REGISTER_SP]));
}

bool go_switches_follow(struct go_switches *switches, struct frame_state *state, bool is_return,
			struct unwind_rule *rule)
{
	switches->has_other_routine |= rule->go_role == GO_REPLACES_ROUTINE;
	if (rule->go_role == GO_REPLACES_ROUTINE || rule->go_role == GO_IS_CALLED_BY_C)
		return true;
	if (!switches->thread.system_sp)
		return is_outside_callback(state, rule);

	switch (rule->go_role) {
	case GO_PARKS:
	case GO_GROWS:
		return leave_parking(switches, state, is_return, rule);
	case GO_CALLS_BACK:
		return leave_callback(switches, state, rule);
	case GO_RESUMES:
		/* It clears the saved registers as it loads them. */
		return !is_on_goroutine(switches, state->values[REGISTER_SP]) &&
		       !go_layout_has_lost_return(state->values, is_return);
	default:
		return leave_call(switches, state, is_return, rule);
	}
}
