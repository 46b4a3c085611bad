#include "../processor.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../unit.h"
#include "native/x86_64/decode.h"

#define OPCODE_INT3 0xccL

void processor_read_context(const ucontext_t *context, uint64_t registers[REGISTER_COUNT])
{
	static const int slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers[i] = context->uc_mcontext.gregs[slots[i]];
}

const uint64_t processor_signal_return[] = { 0, 7, 9 };

void processor_select_signal_return(uint64_t registers[REGISTER_COUNT])
{
	registers[REGISTER_RAX] = SYS_rt_sigreturn;
}

void processor_read_registers(pid_t id, uint64_t registers[REGISTER_COUNT])
{
	struct user_regs_struct now;

	assert_int_equal(ptrace(PTRACE_GETREGS, id, NULL, &now), 0);

	const uint64_t ordered[REGISTER_COUNT] = {
		now.rax, now.rdx, now.rcx, now.rbx, now.rsi, now.rdi, now.rbp, now.rsp, now.r8,
		now.r9,  now.r10, now.r11, now.r12, now.r13, now.r14, now.r15, now.rip,
	};
	memcpy(registers, ordered, sizeof(ordered));
}

struct step processor_step_at(const struct code_place *place,
			      const uint64_t registers[REGISTER_COUNT])
{
	struct instruction next;

	assert_true(x86_64_decode(&(struct code_reader){ .image = place->image }, place->address,
				  &next));

	ZydisMnemonic mnemonic = next.info.mnemonic;
	struct step step = { STEP_PLAIN, next.info.length };
	if (mnemonic == ZYDIS_MNEMONIC_CALL)
		step.kind = STEP_CALL;
	else if (mnemonic == ZYDIS_MNEMONIC_RET || (mnemonic == ZYDIS_MNEMONIC_SYSCALL &&
						    registers[REGISTER_RAX] == SYS_rt_sigreturn))
		step.kind = STEP_RETURN;
	else if (mnemonic == ZYDIS_MNEMONIC_JMP && !next.info.raw.imm[0].is_relative)
		step.kind = STEP_LONG_JUMP;
	return step;
}

uint64_t processor_return_address(pid_t id, const uint64_t registers[REGISTER_COUNT])
{
	return ptrace(PTRACE_PEEKDATA, id, registers[REGISTER_SP], NULL);
}

void processor_run_to(pid_t id, uint64_t address)
{
	long original = ptrace(PTRACE_PEEKTEXT, id, address, NULL);

	assert_int_equal(ptrace(PTRACE_POKETEXT, id, address, OPCODE_INT3), 0);
	ptrace(PTRACE_CONT, id, NULL, NULL);
	assert_int_equal(waitpid(id, NULL, 0), id);
	assert_int_equal(ptrace(PTRACE_POKETEXT, id, address, original), 0);
	ptrace(PTRACE_POKEUSER, id, offsetof(struct user, regs.rip), address);
}

void processor_step(pid_t id, const uint64_t registers[REGISTER_COUNT], long signal)
{
	(void)registers;
	ptrace(PTRACE_SINGLESTEP, id, NULL, signal);
}
