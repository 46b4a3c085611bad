#include "runtime/v8/prologue.h"

#define SEARCHED_BYTES 128
#define PUSH_BYTES 1
#define MOVE_BYTES 3

struct v8_prologue v8_find_prologue(const struct image *image)
{
	/* push %rbp; mov %rsp, %rbp; and then mov OFFSET(%r13), %rax, which comes before ret. */
	static const char opening[] = "\x55\x48\x89\xe5", closing[] = "\x49\x8b\x85";
	struct image_symbol symbol;
	char code[SEARCHED_BYTES];

	if (!image_find_symbol(image, "Builtins_BaselineOutOfLinePrologue", &symbol) ||
	    !image_read(image, symbol.address, code, sizeof(code)))
		return (struct v8_prologue){ 0 };

	const char *first = memmem(code, sizeof(code), opening, strlen(opening));
	const char *last = memmem(code, sizeof(code), closing, strlen(closing));
	if (!first || !last || last < first)
		return (struct v8_prologue){ 0 };
	return (struct v8_prologue){ symbol.address, symbol.address + (first - code),
				     symbol.address + (last - code) };
}

bool v8_prologue_rule(const struct v8_prologue *prologue, uint64_t address,
		      struct unwind_rule *rule)
{
	struct recovery pc = recover_at(BASE_CFA, -WORD_BYTES);
	/* Its own return address is on top at first, and the saved frame pointer later. */
	int words = address == prologue->saves_fp ? 1 : 2;

	if (address < prologue->start || address >= prologue->returns)
		return false;
	if (address < prologue->saves_fp + PUSH_BYTES + MOVE_BYTES)
		*rule = unwind_rule_of(recover_sum(REGISTER_SP, words * WORD_BYTES), pc,
				       recover_sum(REGISTER_FP, 0));
	else
		*rule = unwind_rule_of(recover_sum(REGISTER_FP, 2 * WORD_BYTES), pc,
				       recover_at(BASE_CFA, -2 * WORD_BYTES));
	return true;
}
