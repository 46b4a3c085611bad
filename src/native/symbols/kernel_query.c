#include "native/symbols/kernel_query.h"

#include <bpf/bpf.h>

#include "base/pool.h"
#include "capture/features.h"
#include "capture/libbpf_log.h"
#include "kernel_names.skel.h"
#include "native/symbols/symbol_name.h"

#define BPF_PREFIX "bpf_prog_"
#define BPF_TAG_DIGITS 16

struct kernel_query {
	struct kernel_names_bpf *skeleton;
	struct pool strings;
};

struct kernel_query *kernel_query_open(void)
{
	unsigned int turned_off = 0;

	error_free(features_turned_off(&turned_off));
	if (turned_off & FEATURE(FORMATTING))
		return NULL;

	struct kernel_query *query = calloc(1, sizeof(*query));
	libbpf_log_to(NULL);
	if (query)
		query->skeleton = kernel_names_bpf__open_and_load();
	if (query && !query->skeleton)
		free(TAKE(query));
	return query;
}

void kernel_query_free(struct kernel_query *query)
{
	if (!query)
		return;
	kernel_names_bpf__destroy(query->skeleton);
	pool_clear(&query->strings);
	free(query);
}

static bool is_bpf_program(const char *name)
{
	return starts_with(name, BPF_PREFIX) &&
	       strspn(name + strlen(BPF_PREFIX), "0123456789abcdef") == BPF_TAG_DIGITS;
}

const char *kernel_query_name(struct kernel_query *query, uint64_t address, const char **module)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	int program = bpf_program__fd(query->skeleton->progs.name_address);
	char *rest = query->skeleton->bss->answer;

	*module = NULL;
	query->skeleton->bss->address = address;
	if (bpf_prog_test_run_opts(program, &run) != 0 || run.retval != 0)
		return NULL;

	/* The answer is "NAME+OFFSET/SIZE [MODULE]", or the bare address. */
	char *name = strsep(&rest, "+");
	if (!rest)
		return NULL;
	strsep(&rest, "[");
	if (rest)
		*module = pool_string(&query->strings, strsep(&rest, " ]"));
	else if (is_bpf_program(name))
		*module = "bpf";
	name[symbol_name_stem(name)] = '\0';
	return pool_string(&query->strings, name);
}
