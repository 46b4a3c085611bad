#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>

#include "native/symbols/kernel_symbols.h"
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
		{ 0xffffffffa0000050, "", "" },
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

/* Every hundredth function that has an address to itself. */
static void the_kernel_answers_as_its_list_does(void **state)
{
	struct workshop *workshop = *state;
	char *rest = workshop_run(
		workshop, "cp /proc/kallsyms copy; sed '/ _etext$/q' copy | uniq -u -w 16 | "
			  "awk '$2 == \"T\" && $3 ~ /^[a-z][a-z0-9_]*$/ && ++n %% 100 == 0'");
	struct kernel_symbols *live;
	struct kernel_symbols *listed;
	const char *module;
	char path[128];
	int compared = 0;

	snprintf(path, sizeof(path), "%s/copy", workshop->path);
	assert_ok(kernel_symbols_load(path, &listed));
	assert_ok(kernel_symbols_load("/proc/kallsyms", &live));
	for (const char *line; *(line = strsep(&rest, "\n")); compared++) {
		uint64_t address = strtoull(line, NULL, 16);
		const char *name = strrchr(line, ' ') + 1;

		assert_string_equal(kernel_symbols_lookup(listed, address, &module), name);
		assert_string_equal(kernel_symbols_lookup(live, address, &module), name);
		assert_null(module);
	}
	assert_true(compared > 50);
	assert_null(kernel_symbols_lookup(live, 0x1000, &module));
	assert_null(kernel_symbols_lookup(live, UINT64_MAX, &module));
	kernel_symbols_free(live);
	kernel_symbols_free(listed);
}

static void code_that_is_loaded_later_is_named_while_it_exists(void **state)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	uint64_t address = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&address };
	uint32_t info_size = sizeof(info);
	struct kernel_symbols *symbols;
	const char *module;

	(void)state;
	assert_ok(kernel_symbols_load("/proc/kallsyms", &symbols));

	int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "latecomer", "GPL", code,
			       ARRAY_SIZE(code), NULL);
	assert_int_equal(bpf_obj_get_info_by_fd(fd, &info, &info_size), 0);

	const char *name = kernel_symbols_lookup(symbols, address + 1, &module);
	assert_true(name && ends_with(name, "_latecomer"));
	assert_string_equal(module, "bpf");

	/* The kernel may take a moment to unload it. */
	close(fd);
	for (int tries = 0; kernel_symbols_lookup(symbols, address + 1, &module) == name; tries++) {
		assert_true(tries < 60000);
		usleep(1000);
	}
	kernel_symbols_free(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(only_addresses_inside_functions_are_named),
		workshop_test(hidden_addresses_are_explained),
		workshop_test(the_kernel_answers_as_its_list_does),
		cmocka_unit_test(code_that_is_loaded_later_is_named_while_it_exists),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
