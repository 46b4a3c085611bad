#include <errno.h>
#include <stdio.h>

#include "native/kernel_symbols.h"
#include "unit.h"
#include "workshop.h"

static const char list[] = "0000000000000000 A fixed_percpu_data\n"
			   "ffffffff81000000 T _stext\n"
			   "ffffffff81000000 T startup_64\n"
			   "ffffffff81000100 T __pfx_schedule\n"
			   "ffffffff81000110 T __sched_text_start\n"
			   "ffffffff81000110 T schedule\n"
			   "ffffffff81000200 T __memcpy\n"
			   "ffffffff81000200 T memcpy\n"
			   "ffffffff81000300 t vfs_read.part.0\n"
			   "ffffffff81003000 T _etext\n"
			   "ffffffff82000000 D jiffies\n"
			   "ffffffff83000000 T start_kernel\n"
			   "not a symbol\n"
			   "ffffffffc0102100 t last\t[loop]\n"
			   "ffffffffc0100000 t first\t[loop]\n"
			   "ffffffffc0108000 d data\t[loop]\n"
			   "ffffffffc0050000 t other\t[fuse]\n"
			   "ffffffffa0000040 t bpf_prog_0123456789abcdef_one\t[bpf]\n"
			   "ffffffffa0090000 t bpf_prog_0123456789abcdef_two\t[bpf]\n";

static struct error *load(struct workshop *workshop, const char *text, struct kernel_symbols **out)
{
	char path[128];

	workshop_run(workshop, "printf '%s' >kallsyms", text);
	snprintf(path, sizeof(path), "%s/kallsyms", workshop->path);
	return kernel_symbols_load(path, out);
}

static void only_addresses_inside_functions_are_named(void **state)
{
	static const struct {
		uint64_t address;
		const char *name;
		const char *module;
	} expected[] = {
		{ 0x10, "", "" },
		{ 0xffffffff80ffffff, "", "" },
		{ 0xffffffff81000000, "startup_64", "" },
		{ 0xffffffff81000108, "", "" },
		{ 0xffffffff81000110, "schedule", "" },
		{ 0xffffffff810002ff, "memcpy", "" },
		{ 0xffffffff81002fff, "vfs_read", "" },
		{ 0xffffffff81003000, "", "" },
		{ 0xffffffff82000001, "", "" },
		{ 0xffffffff83000001, "", "" },
		{ 0xffffffffa0000050, "bpf_prog_0123456789abcdef_one", "bpf" },
		{ 0xffffffffa0080000, "", "" },
		{ 0xffffffffc0050010, "other", "fuse" },
		{ 0xffffffffc0051000, "", "" },
		{ 0xffffffffc01020ff, "first", "loop" },
		{ 0xffffffffc0102100, "last", "loop" },
		{ 0xffffffffc0103000, "", "" },
		{ UINT64_MAX, "", "" },
	};
	struct kernel_symbols *symbols;

	assert_ok(load(*state, list, &symbols));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const char *module;
		const char *name = kernel_symbols_lookup(symbols, expected[i].address, &module);

		assert_string_equal(name ? name : "", expected[i].name);
		assert_string_equal(module ? module : "", expected[i].module);
	}
	kernel_symbols_free(symbols);
}

static void hidden_addresses_are_explained(void **state)
{
	struct kernel_symbols *symbols = NULL;
	struct error *error = load(*state, "0000000000000000 T schedule\n", &symbols);

	assert_non_null(error);
	assert_int_equal(error->code, EPERM);
	assert_non_null(strstr(error->cure, "kptr_restrict"));
	assert_null(symbols);
	error_free(error);
}

static void the_running_kernel_is_named(void **state)
{
	uint64_t address =
		strtoull(workshop_run(*state, "grep ' T vfs_read$' /proc/kallsyms"), NULL, 16);
	struct kernel_symbols *symbols;
	const char *module;

	assert_ok(kernel_symbols_load("/proc/kallsyms", &symbols));
	assert_string_equal(kernel_symbols_lookup(symbols, address + 9, &module), "vfs_read");
	assert_null(module);
	kernel_symbols_free(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(only_addresses_inside_functions_are_named),
		workshop_test(hidden_addresses_are_explained),
		workshop_test(the_running_kernel_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
