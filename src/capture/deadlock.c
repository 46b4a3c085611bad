#include "capture/deadlock.h"

#include <bpf/bpf.h>
#include <stdio.h>

#include "base/vector.h"
#include "capture/features.h"
#include "capture/kernel_instructions.h"
#include "kernel_code.skel.h"

/* Compilers and versions split the check into functions of other names, which lie near it. */
#define CHECK_REACH_BYTES 4096

/* Where the functions in question are. The addresses are 0 if the kernel hides them. */
struct places {
	VECTOR(uint64_t) functions; /* all, in order */
	uint64_t check;
	uint64_t locker;
	bool has_check;
	bool is_locker_global; /* the change that brought the call made it so */
};

enum deadlock_verdict deadlock_by_number(const char *release, const char *version)
{
	/* Debian calls each kernel of a series X.Y.0, and gives the true version here. */
	const char *debian = strstr(version, "Debian ");
	unsigned long found =
		MAX(release_parse(release), debian ? release_parse(debian + strlen("Debian ")) : 0);

	if (found >= RELEASE(6, 3, 10) || (found >= RELEASE(6, 1, 36) && found < RELEASE(6, 2, 0)))
		return DEADLOCK_FIXED;
	return found < RELEASE(5, 19, 0) ? DEADLOCK_NO_LOCK : DEADLOCK_POSSIBLE;
}

/* A line is "ADDRESS TYPE NAME". False if the list ends too soon to tell. */
static bool find_places(FILE *symbols, struct places *places)
{
	char line[1024];

	while (fgets_unlocked(line, sizeof(line), symbols)) {
		char *name;
		uint64_t address = strtoull(line, &name, 16);

		name += strnlen(name, strlen(" T "));
		if (!vector_push(&places->functions, address))
			return false;
		/* The kernel is slow to write the list. */
		if (equals(name, "_etext\n") || (places->check && places->locker &&
						 address > places->check + CHECK_REACH_BYTES))
			return true;
		if (equals(name, "find_vmap_area\n")) {
			places->locker = address;
			places->is_locker_global = ends_with(line, " T find_vmap_area\n");
		}
		if (equals(name, "__check_object_size\n")) {
			places->check = address;
			places->has_check = true;
		}
	}
	return false;
}

static enum deadlock_verdict judge_check(const struct places *places, kernel_code_reader *read,
					 void *context)
{
	enum deadlock_verdict unread =
		places->is_locker_global ? DEADLOCK_HIDDEN : DEADLOCK_UNKNOWN;
	enum deadlock_verdict verdict = DEADLOCK_NO_LOCK;
	struct kernel_code code;

	if (!places->has_check)
		return DEADLOCK_NO_CHECK;
	if (!places->check || !places->locker)
		return unread;
	for (size_t i = 0; i + 1 < places->functions.count; i++) {
		code.address = places->functions.items[i];
		if (code.address - places->check + CHECK_REACH_BYTES > 2 * CHECK_REACH_BYTES)
			continue;
		code.size = MIN(places->functions.items[i + 1] - code.address, sizeof(code.bytes));
		if (!read(context, &code))
			return unread;
		if (!kernel_code_calls(&code, places->locker))
			continue;
		if (!kernel_code_reads_member(&code, code.fault_depth_offset))
			return DEADLOCK_POSSIBLE;
		verdict = DEADLOCK_FIXED;
	}
	return verdict;
}

enum deadlock_verdict deadlock_by_code(const char *symbols_path, kernel_code_reader *read,
				       void *context)
{
	FILE *symbols = fopen(symbols_path, "re");
	struct places places = { 0 };

	if (!symbols)
		return DEADLOCK_UNKNOWN;

	enum deadlock_verdict verdict = find_places(symbols, &places)
						? judge_check(&places, read, context)
						: DEADLOCK_UNKNOWN;
	fclose(symbols);
	vector_free(&places.functions);
	return verdict;
}

static bool read_own_code(void *context, struct kernel_code *code)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct kernel_code_bpf **loaded = context;

	if (!*loaded)
		*loaded = kernel_code_bpf__open_and_load();
	if (!*loaded)
		return false;
	(*loaded)->bss->code.address = code->address;
	(*loaded)->bss->code.size = code->size;
	if (bpf_prog_test_run_opts(bpf_program__fd((*loaded)->progs.copy_function), &run) != 0)
		return false;
	*code = (*loaded)->bss->code;
	return run.retval == 0;
}

enum deadlock_verdict deadlock_by_own_code(void)
{
	struct kernel_code_bpf *loaded = NULL;
	enum deadlock_verdict verdict = deadlock_by_code("/proc/kallsyms", read_own_code, &loaded);

	kernel_code_bpf__destroy(loaded);
	return verdict;
}

enum deadlock_verdict deadlock_judge(const char *release, const char *version)
{
	enum deadlock_verdict by_number = deadlock_by_number(release, version);

	return by_number == DEADLOCK_FIXED ? by_number : deadlock_by_own_code() ?: by_number;
}
