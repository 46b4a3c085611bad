/* What the code adds to a table's rule.
 *
 * Up to version 14, LLVM describes only the body of a function: its rule is wrong in the prologue,
 * in the epilogue, and in blocks that need no frame. So where a thread was interrupted, the code
 * overrules the table if it leaves no doubt. */

#include <dwarf.h>

#include "native/arm64/idioms.h"
#include "native/arm64/trace.h"
#include "native/unwind/frame_program.h"
#include "native/unwind/machine_code.h"

#define MAX_INSTRUCTIONS 256
#define MAX_PROLOGUE_REACH (16UL << 10)
#define MAX_SETTING_DISTANCE (32UL * INSTRUCTION_BYTES)

#define REGISTER_VECTOR_LENGTH 46

static bool needs_vector_length(const struct unwind_rule *rule, struct recovery how)
{
	static const uint8_t read_length[] = { DW_OP_bregx, REGISTER_VECTOR_LENGTH };

	return (how.kind == RECOVER_EXPRESSION || how.kind == RECOVER_AT_EXPRESSION) &&
	       memmem(rule->expressions + how.offset, how.size, read_length, sizeof(read_length));
}

/* glibc's table for lazy binding leaves out the two words that the PLT has pushed, although the
 * return address is one of them. */
static void include_pushed_words(struct unwind_rule *rule)
{
	const int32_t pushed = 2 * WORD_BYTES;

	if (rule->cfa.kind != RECOVER_SUM || rule->cfa.base < REGISTER_FP ||
	    !is_same(rule->registers[REGISTER_PC], recover_at(BASE_CFA, WORD_BYTES)))
		return;
	rule->cfa = value_plus(rule->cfa, pushed);
	for (struct recovery *how = rule->registers; how < rule->registers + REGISTER_COUNT;
	     how++) {
		if (how->kind == RECOVER_AT_SUM && how->base == BASE_CFA)
			how->offset = MAX(how->offset, INT32_MIN + pushed) - pushed;
	}
}

/* glibc keeps x30 in another register for one call before a fork, and its table then takes that for
 * the return address, though the true one is still in the frame. */
static void prefer_saved_return(const struct frame_entry *entry, uint64_t address,
				struct unwind_rule *rule)
{
	const uint64_t reach = 2UL * INSTRUCTION_BYTES;
	struct recovery *pc = &rule->registers[REGISTER_PC];
	struct unwind_rule earlier;

	if (pc->kind != RECOVER_SUM || pc->base == REGISTER_LR ||
	    address - entry->function.address < reach)
		return;
	frame_program_run(entry, address - reach, &earlier);
	if (earlier.kind == RULE_STATED && is_same(earlier.cfa, rule->cfa) &&
	    earlier.registers[REGISTER_PC].kind == RECOVER_AT_SUM)
		*pc = earlier.registers[REGISTER_PC];
}

static bool finds_caller_alike(const struct unwind_rule *left, const struct unwind_rule *right)
{
	return (left->cfa.base != right->cfa.base || is_same(left->cfa, right->cfa)) &&
	       is_same(left->registers[REGISTER_PC], right->registers[REGISTER_PC]) &&
	       is_same(left->registers[REGISTER_FP], right->registers[REGISTER_FP]);
}

static bool rule_by_near_exit(struct code_reader *reader, uint64_t address,
			      struct unwind_rule *rule)
{
	struct search search = { .reader = reader, .budget = MAX_INSTRUCTIONS, .is_certain = true };
	struct path path;

	return search_from(&search, address, false, &path) &&
	       effects_rule_before(&path.effects, path.pc, rule);
}

/* For a table that has not noticed what the instructions just before `address` did. */
static bool rule_by_run(struct code_reader *reader, const struct frame_entry *entry,
			uint64_t address, const struct unwind_rule *stated,
			struct unwind_rule *rule)
{
	uint64_t start = MAX(run_start(reader, address, false), entry->function.address);
	struct unwind_rule earlier;
	struct effects effects;

	if (start > address || start % INSTRUCTION_BYTES)
		return false;
	run_effects(reader, start, address, &effects);
	if (is_original(effects.registers[REGISTER_SP], REGISTER_SP) &&
	    is_original(effects.registers[REGISTER_FP], REGISTER_FP))
		return false;
	frame_program_run(entry, start, &earlier);
	return earlier.kind == RULE_STATED && is_same(earlier.cfa, stated->cfa) &&
	       finds_caller_alike(&earlier, stated) && effects_rule_after(&effects, &earlier, rule);
}

static void correct(struct code_reader *reader, const struct frame_entry *entry, uint64_t address,
		    struct unwind_rule *rule)
{
	struct unwind_rule shown;

	if ((rule_by_near_exit(reader, address, &shown) ||
	     rule_by_run(reader, entry, address, rule, &shown)) &&
	    !finds_caller_alike(&shown, rule)) {
		rule->cfa = shown.cfa;
		memcpy(rule->registers, shown.registers, sizeof(rule->registers));
	}
}

static bool sets_frame_pointer_in(struct code_reader *reader, uint64_t start, uint64_t size,
				  bool stops_at_branch)
{
	for (uint64_t done = 0; done < size; done += INSTRUCTION_BYTES) {
		struct instruction next = arm64_decode(reader, start + done);

		if (next.written >> REGISTER_FP & 1)
			return sets_frame_pointer(&next);
		if (stops_at_branch && is_control(&next))
			break;
	}
	return false;
}

/* A function that uses x29 like any other register may save it in the very same way. */
static bool has_frame_record(struct code_reader *reader, const struct frame_entry *entry,
			     uint64_t address, bool is_return, const struct unwind_rule *rule)
{
	struct recovery fp = rule->registers[REGISTER_FP], pc = rule->registers[REGISTER_PC];

	if (fp.kind != RECOVER_AT_SUM || fp.base != BASE_CFA || fp.offset >= 0 ||
	    !is_same(pc, recover_at(BASE_CFA, fp.offset + WORD_BYTES)))
		return false;
	if (rule->cfa.kind == RECOVER_SUM && rule->cfa.base == REGISTER_FP)
		return (int64_t)rule->cfa.offset + fp.offset == 0;
	if (!is_return && sets_frame_pointer_in(reader, address, MAX_SETTING_DISTANCE, true))
		return false;

	uint64_t start = entry ? entry->function.address : prologue_before(reader, address);
	uint64_t size = entry ? entry->function.size : address - start;
	return start && sets_frame_pointer_in(reader, start, MIN(size, MAX_PROLOGUE_REACH), false);
}

void machine_code_complete_rule(const struct image *image, const struct frame_entry *entry,
				uint64_t address, bool is_return, struct unwind_rule *rule)
{
	struct code_reader reader = { .image = image };

	if (rule->kind == RULE_ROOT && !is_return && is_in_wrapper_of_main(&reader, address))
		*rule = frameless_rule();
	if ((rule->kind != RULE_STATED && rule->kind != RULE_INFERRED) || rule->is_signal_frame)
		return;
	/* No sample has the thread's vector length, so a frame with SVE vectors needs a guess. */
	if (needs_vector_length(rule, rule->cfa) ||
	    needs_vector_length(rule, rule->registers[REGISTER_PC])) {
		*rule = (struct unwind_rule){ .arrival = rule->arrival };
		return;
	}
	/* The tables of longjmp and setcontext take their argument for the stack. */
	if (entry && is_same(rule->cfa, recover_sum(REGISTER_X0, 0))) {
		*rule = (struct unwind_rule){ .arrival = rule->arrival, .switches_stack = true };
		return;
	}
	/* glibc's assembly says what is special about a function only after its landing pad. */
	if (entry && !is_return && address == entry->function.address &&
	    is_idle(arm64_word_at(&reader, address)))
		frame_program_run(entry, address + INSTRUCTION_BYTES, rule);
	if (entry) {
		include_pushed_words(rule);
		prefer_saved_return(entry, is_return ? address - INSTRUCTION_BYTES : address, rule);
	}
	if (entry && !is_return && rule->kind == RULE_STATED)
		correct(&reader, entry, address, rule);
	rule->keeps_frame_pointer = has_frame_record(&reader, entry, address, is_return, rule);
	if (!is_return && follows_clone(&reader, address))
		rule->start = START_AFTER_CLONE;
}
