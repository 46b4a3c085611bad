/* Changes of stacks at moments that a real program cannot be held at. tests/e2e/native/test_go.py
 * covers the others. */

#include "unit.h"

#include "native/unwind/go_switches.h"

#define ROUTINE 0x1000
#define STACK_LOW 0x20000
#define STACK_HIGH 0x22000
#define PARKED_SP 0x21000
#define PARKED_PC 0x401000
#define SYSTEM_SP 0x70000

static const struct go_thread parked = {
	.system_sp = SYSTEM_SP,
	.routine = ROUTINE,
	.stack = { STACK_LOW, STACK_HIGH },
	.parked_sp = PARKED_SP,
	.parked_pc = PARKED_PC,
};

static const enum go_role switching_roles[] = { GO_CALLS_RUNTIME, GO_CALLS_C, GO_PARKS, GO_GROWS };

/* The stack pointer that the walk goes on with, or 0 if it stops. `later` are the bounds as they
 * were after the copy. */
static uint64_t follow(const struct go_thread *thread, struct go_stack later, enum go_role role,
		       uint64_t sp)
{
	const struct stack_copy copy = {
		.segments[EXTENT_GO_BOUNDS] = { ROUTINE, sizeof(later), (const void *)&later,
						NULL },
		.go = thread,
	};
	struct unwind_rule rule = { .kind = RULE_STATED, .go_role = role };
	struct frame_state state = { .values[REGISTER_SP] = sp };
	struct go_switches switches = { 0 };

	go_switches_begin(&switches, &copy);
	return go_switches_follow(&switches, &state, true, &rule) ? state.values[REGISTER_SP] : 0;
}

static void a_stack_that_moved_during_the_copy_is_not_entered(void **state)
{
	const struct go_stack moved[] = { { 0x30000, 0x31000 },
					  { 0x10000, STACK_HIGH },
					  { STACK_LOW, 0x31000 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(switching_roles); i++) {
		enum go_role role = switching_roles[i];

		assert_int_equal(follow(&parked, parked.stack, role, SYSTEM_SP), PARKED_SP);
		for (size_t j = 0; j < ARRAY_SIZE(moved); j++)
			assert_int_equal(follow(&parked, moved[j], role, SYSTEM_SP), 0);
	}
}

static void registers_that_are_still_those_of_the_old_stack_are_not_used(void **state)
{
	struct go_thread moving = parked;

	(void)state;
	moving.stack = (struct go_stack){ 0x30000, 0x34000 };
	for (size_t i = 0; i < ARRAY_SIZE(switching_roles); i++)
		assert_int_equal(follow(&moving, moving.stack, switching_roles[i], SYSTEM_SP), 0);
}

static void only_the_base_of_the_system_stack_leads_to_the_goroutine(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(switching_roles); i++) {
		assert_int_equal(follow(&parked, parked.stack, switching_roles[i], SYSTEM_SP - 64),
				 0);
		assert_int_equal(follow(NULL, parked.stack, switching_roles[i], SYSTEM_SP), 0);
	}
}

static void the_scheduler_is_a_root_once_it_has_picked_a_goroutine(void **state)
{
	const struct stack_copy copy = { .go = &parked };
	const struct unwind_rule mcall = { .go_role = GO_PARKS };
	struct unwind_rule execute = { .go_role = GO_REPLACES_ROUTINE };
	struct frame_state frame = { .values[REGISTER_SP] = SYSTEM_SP };
	struct go_switches switches = { 0 };

	(void)state;
	go_switches_begin(&switches, &copy);
	assert_false(go_switches_is_root(&switches, &frame, &mcall));
	assert_true(go_switches_follow(&switches, &frame, true, &execute));
	assert_true(go_switches_is_root(&switches, &frame, &mcall));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_that_moved_during_the_copy_is_not_entered),
		cmocka_unit_test(registers_that_are_still_those_of_the_old_stack_are_not_used),
		cmocka_unit_test(only_the_base_of_the_system_stack_leads_to_the_goroutine),
		cmocka_unit_test(the_scheduler_is_a_root_once_it_has_picked_a_goroutine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
