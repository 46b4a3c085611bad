#include "native/unwind/callees.h"

#define MAX_VERDICTS (1 << 13)

enum callee callees_recall(const struct callees *callees, uint64_t address)
{
	const enum callee *verdict = table_find(&callees->verdicts, &address, sizeof(address));

	return verdict ? *verdict : CALLEE_UNJUDGED;
}

void callees_remember(struct callees *callees, uint64_t address, enum callee verdict)
{
	if (table_count(&callees->verdicts) == MAX_VERDICTS)
		table_clear(&callees->verdicts);

	enum callee *slot =
		table_ensure(&callees->verdicts, &address, sizeof(address), sizeof(*slot));
	if (slot)
		*slot = verdict;
}

static bool is_fatal(const char *name)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_exit",
		"_Exit",
		"quick_exit",
		"pthread_exit",
		"thrd_exit",
		"err",
		"errx",
		"verr",
		"verrx",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"__assert_fail",
		"__stack_chk_fail",
		"__cxa_throw",
		"__cxa_rethrow",
		"_Unwind_Resume",
		"_ZSt9terminatev",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (equals(name, names[i]))
			return true;
	}
	return false;
}

bool callees_is_fatal_import(struct callees *callees, uint64_t address)
{
	if (!callees->imports.image)
		callees->imports = symbol_table_of(callees->image, SHT_DYNSYM);

	AUTO_FREE char *name = plt_target_at(&callees->plt, &callees->imports, address);
	return name && is_fatal(name);
}

void callees_clear(struct callees *callees)
{
	table_clear(&callees->verdicts);
	symbol_table_clear(&callees->imports);
	plt_clear(&callees->plt);
}
