/* The few masks here are the tests' own, so that the truth owes nothing to the decoder. */

#include "../processor.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../unit.h"

#define BREAKPOINT 0xd4200000UL
#define MAX_EXCLUSIVE_INSTRUCTIONS 8
#define MAX_EXITS 64

void processor_read_context(const ucontext_t *context, uint64_t registers[REGISTER_COUNT])
{
	memcpy(registers, context->uc_mcontext.regs, sizeof(context->uc_mcontext.regs));
	registers[REGISTER_SP] = context->uc_mcontext.sp;
	registers[REGISTER_PC] = context->uc_mcontext.pc;
}

const uint64_t processor_signal_return[] = { 0, 4, 8 };

void processor_select_signal_return(uint64_t registers[REGISTER_COUNT])
{
	registers[REGISTER_X8] = SYS_rt_sigreturn;
}

void processor_read_registers(pid_t id, uint64_t registers[REGISTER_COUNT])
{
	struct user_regs_struct now;

	assert_int_equal(
		ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &(struct iovec){ &now, sizeof(now) }), 0);
	memcpy(registers, &now, REGISTER_COUNT * sizeof(*registers));
}

struct step processor_step_at(const struct code_place *place,
			      const uint64_t registers[REGISTER_COUNT])
{
	struct step step = { STEP_PLAIN, sizeof(uint32_t) };
	uint32_t word;

	assert_true(image_read(place->image, place->address, &word, sizeof(word)));
	if (word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000) /* bl, blr */
		step.kind = STEP_CALL;
	else if (word >> 16 == 0xd65f || /* ret */
		 (word == 0xd4000001 && registers[REGISTER_X8] == SYS_rt_sigreturn))
		step.kind = STEP_RETURN;
	else if (word == 0xd61f03c0) /* br x30 */
		step.kind = STEP_LONG_JUMP;
	return step;
}

uint64_t processor_return_address(pid_t id, const uint64_t registers[REGISTER_COUNT])
{
	(void)id;
	return registers[REGISTER_LR];
}

static uint32_t word_at(pid_t id, uint64_t address)
{
	return (uint32_t)ptrace(PTRACE_PEEKTEXT, id, address, NULL);
}

/* Another thread that meets one of the breakpoints stops there too, having run nothing. */
static void run_to_any(pid_t id, const uint64_t *addresses, size_t count)
{
	unsigned long originals[MAX_EXITS];
	siginfo_t stop;

	for (size_t i = 0; i < count; i++) {
		originals[i] = ptrace(PTRACE_PEEKTEXT, id, addresses[i], NULL);
		assert_int_equal(ptrace(PTRACE_POKETEXT, id, addresses[i],
					originals[i] >> 32 << 32 | BREAKPOINT),
				 0);
	}
	ptrace(PTRACE_CONT, id, NULL, NULL);
	assert_int_equal(waitid(P_PID, id, &stop, WEXITED | WSTOPPED | WNOWAIT | __WALL), 0);
	while (count--)
		ptrace(PTRACE_POKETEXT, id, addresses[count], originals[count]);
}

void processor_run_to(pid_t id, uint64_t address)
{
	run_to_any(id, &address, 1);
	assert_int_equal(waitpid(id, NULL, 0), id);
}

/* Adds the places where the ways from `at` have made an exclusive store, or given that up. */
static size_t add_exits(pid_t id, uint64_t at, int budget, uint64_t *exits, size_t count)
{
	uint32_t word = word_at(id, at);
	bool is_store = (word & 0x3fe00000) == 0x08000000;
	bool leaves = word >> 26 == 0x25 || word >> 25 == 0x6b || word >> 24 == 0xd4;

	if (is_store || leaves || !budget) {
		assert_true(count < MAX_EXITS);
		exits[count] = is_store ? at + sizeof(word) : at;
		return count + 1;
	}
	if (word >> 26 == 0x05) /* b */
		return add_exits(id, at + ((int32_t)(word << 6) >> 6) * 4L, budget - 1, exits,
				 count);
	if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		count = add_exits(id, at + ((int32_t)(word << 8) >> 13) * 4L, budget - 1, exits,
				  count);
	else if ((word & 0x7e000000) == 0x36000000) /* tbz */
		count = add_exits(id, at + ((int32_t)(word << 13) >> 18) * 4L, budget - 1, exits,
				  count);
	return add_exits(id, at + sizeof(word), budget - 1, exits, count);
}

/* A stop between an exclusive load and its store makes the store fail, and so for ever. */
void processor_step(pid_t id, const uint64_t registers[REGISTER_COUNT], long signal)
{
	uint64_t exits[MAX_EXITS], pc = registers[REGISTER_PC];

	if (signal || (word_at(id, pc) & 0x3fe00000) != 0x08400000) {
		ptrace(PTRACE_SINGLESTEP, id, NULL, signal);
		return;
	}

	size_t count = add_exits(id, pc, MAX_EXCLUSIVE_INSTRUCTIONS, exits, 0), kept = 0;
	for (size_t i = 0; i < count; i++) {
		if (exits[i] != pc)
			exits[kept++] = exits[i];
	}
	run_to_any(id, exits, kept);
}
