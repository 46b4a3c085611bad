#include "native/arm64/idioms.h"

#include <signal.h>
#include <sys/ucontext.h>

#include "native/arm64/paths.h"
#include "native/unwind/machine_code.h"

#define MAX_ENTRY_BYTES 256
#define THREAD_START_BYTES (8UL * INSTRUCTION_BYTES)

/* mov x8, #number */
#define WORD_SELECT_CALL(number) (0xd2800008 | (number) << 5)
#define WORD_CLEAR_LR 0xd280001e
#define WORD_X19_TO_X0 0xaa1303e0
#define WORD_COMPARE_X0_WITH_0 0xf100001f

/* The handler's stack begins with a siginfo_t, and then comes the kernel's ucontext. */
#define IN_SIGNAL_FRAME(member) \
	((int32_t)(sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.member)))

static uint64_t after(uint64_t address, int instructions)
{
	return address + (uint64_t)((int64_t)instructions * INSTRUCTION_BYTES);
}

static bool makes_system_call(struct code_reader *reader, uint64_t address, uint32_t number)
{
	return arm64_word_at(reader, address) == WORD_SELECT_CALL(number) &&
	       arm64_word_at(reader, after(address, 1)) == WORD_SYSTEM_CALL;
}

static bool is_signal_return(struct code_reader *reader, uint64_t address)
{
	return makes_system_call(reader, address, __NR_rt_sigreturn);
}

/* In musl, the function before the signal return may end in a call that never returns. */
enum arrival machine_code_call_before(const struct image *image, uint64_t address)
{
	struct code_reader reader = { .image = image };
	struct instruction last = arm64_decode(&reader, after(address, -1));

	if (!is_call(&last) || is_signal_return(&reader, address))
		return ARRIVAL_NONE;
	return last.operation == OPERATION_CALL ? ARRIVAL_DIRECT_CALL : ARRIVAL_INDIRECT_CALL;
}

static void describe_signal_frame(struct unwind_rule *rule)
{
	*rule = (struct unwind_rule){ .kind = RULE_STATED, .is_signal_frame = true };
	for (int i = 0; i < REGISTER_COUNT; i++)
		rule->registers[i] =
			recover_at(REGISTER_SP, IN_SIGNAL_FRAME(regs) + i * WORD_BYTES);
	rule->cfa = rule->registers[REGISTER_SP];
}

int32_t machine_code_fault_address_offset(void)
{
	return IN_SIGNAL_FRAME(fault_address);
}

/* glibc's __startcontext: mov x0, x19; cbnz x0, setcontext; b exit. Later versions branch the other
 * way. */
static bool is_context_start(struct code_reader *reader, uint64_t address)
{
	uint64_t start = is_idle(arm64_word_at(reader, address)) ? after(address, 1) : address;
	struct instruction before = arm64_decode(reader, after(start, -1));

	return arm64_word_at(reader, start) == WORD_X19_TO_X0 &&
	       (arm64_word_at(reader, after(start, 1)) & 0xfe00001f) == 0xb4000000 &&
	       arm64_decode(reader, after(start, 2)).operation == OPERATION_JUMP &&
	       (is_idle(before.word) || !falls_through(&before));
}

bool machine_code_trampoline_at(const struct image *image, uint64_t address, bool is_return,
				struct unwind_rule *rule)
{
	struct code_reader reader = { .image = image };
	uint32_t word = arm64_word_at(&reader, address);

	/* A thread can also be at the trampoline's second instruction, or in the kernel after it.
	 */
	if (is_signal_return(&reader, address) ||
	    (!is_return && is_signal_return(&reader, after(address, -1)))) {
		describe_signal_frame(rule);
	} else if (!is_return && is_signal_return(&reader, after(address, -2))) {
		describe_signal_frame(rule);
		/* In musl, the next function begins at that same address. */
		rule->kind = !word || word == WORD_NOP ? RULE_STATED : RULE_INFERRED;
	} else if (is_return && is_context_start(&reader, address)) {
		*rule = (struct unwind_rule){ .kind = RULE_ROOT };
	} else {
		return false;
	}
	rule->arrival = ARRIVAL_PLANTED;
	return true;
}

/* Old linkers give every library an entry point, at whatever code comes first, so the code there
 * must also look like one: it clears the frame record's two registers, or passes on its stack. */
static bool is_in_entry_code(struct code_reader *reader, uint64_t address)
{
	uint64_t entry = image_entry_point(reader->image), at = entry;
	bool is_marked = false;

	if (address - entry >= MAX_ENTRY_BYTES)
		return false;
	for (; at - entry < MAX_ENTRY_BYTES; at += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(reader, at);
		struct instruction following = arm64_decode(reader, after(at, 1));

		if (next.operation == OPERATION_RETURN ||
		    transfers(&next, OPERATION_STORE, REGISTER_LR))
			return false;
		is_marked |= next.word == WORD_CLEAR_LR ||
			     (next.operation == OPERATION_ADD && next.first == REGISTER_X0 &&
			      next.base == REGISTER_SP && !next.offset);
		/* A program's ends with two calls, the second of abort(). */
		if (is_call(&next) && is_call(&following))
			return is_marked && address < after(at, 2);
		if (!falls_through(&next))
			break;
	}
	return is_marked && address < after(at, 1);
}

/* It is a landing pad and a jump, right after the two calls with which the entry code ends. */
bool is_in_wrapper_of_main(struct code_reader *reader, uint64_t address)
{
	uint64_t jump = after(address, is_idle(arm64_word_at(reader, address)));

	return arm64_decode(reader, jump).operation == OPERATION_JUMP &&
	       is_idle(arm64_word_at(reader, after(jump, -1))) &&
	       arm64_decode(reader, after(jump, -2)).operation == OPERATION_CALL &&
	       arm64_decode(reader, after(jump, -3)).operation == OPERATION_CALL;
}

/* A new thread calls its function without a frame, and then exits. Gives the end of that, or 0. */
static uint64_t end_of_thread_start(struct code_reader *reader, uint64_t start)
{
	for (uint64_t at = start; at - start < THREAD_START_BYTES; at += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(reader, at);

		if (next.operation == OPERATION_CALL_REGISTER)
			return makes_system_call(reader, after(at, 1), __NR_exit) ? after(at, 3)
										  : 0;
		if (is_control(&next) || next.operation == OPERATION_STORE)
			break;
	}
	return 0;
}

static bool is_in_thread_start(struct code_reader *reader, uint64_t address)
{
	for (uint64_t start = address; address - start < THREAD_START_BYTES;
	     start -= INSTRUCTION_BYTES) {
		struct instruction before = arm64_decode(reader, after(start, -1));

		if (!falls_through(&before))
			return address < end_of_thread_start(reader, start);
	}
	return false;
}

bool machine_code_is_root(const struct image *image, uint64_t address)
{
	struct code_reader reader = { .image = image };

	address -= address % INSTRUCTION_BYTES;
	return is_in_entry_code(&reader, address) || is_in_thread_start(&reader, address);
}

/* The system call, at most a test of its result, and a branch to the thread's start. */
bool follows_clone(struct code_reader *reader, uint64_t address)
{
	bool is_at_test = arm64_word_at(reader, address) == WORD_COMPARE_X0_WITH_0;
	struct instruction branch = arm64_decode(reader, after(address, is_at_test));
	uint32_t before = arm64_word_at(reader, after(address, -1));

	if (before == WORD_COMPARE_X0_WITH_0)
		before = arm64_word_at(reader, after(address, -2));
	return before == WORD_SYSTEM_CALL && branch.operation == OPERATION_BRANCH &&
	       end_of_thread_start(reader, branch.target);
}
