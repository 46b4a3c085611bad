#include "record/pools/pool_libraries.h"

#include "runtime/module_traits.h"

/* All copies of a library have the same bit. */
enum {
	POOL_OPENMP = 1 << 0,
	POOL_TBB = 1 << 1,
	POOL_OPENBLAS = 1 << 2,
	POOL_POLARS = 1 << 3,
	POOL_DUCKDB = 1 << 4,
	POOL_TORCH = 1 << 5,
	POOL_ARROW = 1 << 6,
	POOL_RAYON = 1 << 7,
};

/* These only hand out work, whose code is in other files. */
#define MERE_SCHEDULERS (POOL_OPENMP | POOL_TBB)

#define SEARCH_STEP_BYTES (16 << 10)
#define MAX_SEARCHED_BYTES (16 << 20)

/* By the start of a file's name, since wheels add a hash to the names of their libraries. */
static const struct known_library {
	const char *prefix;
	pool_set pool;
	bool has_other_threads; /* those that it starts itself are not the pool's */
} known_libraries[] = {
	{ "libgomp", POOL_OPENMP, false },       { "libomp.", POOL_OPENMP, false },
	{ "libomp-", POOL_OPENMP, false },       { "libiomp5", POOL_OPENMP, false },
	{ "libtbb.", POOL_TBB, false },          { "libtbb-", POOL_TBB, false },
	{ "libopenblas", POOL_OPENBLAS, false }, { "libscipy_openblas", POOL_OPENBLAS, false },
	{ "polars.", POOL_POLARS, false },       { "_polars_runtime", POOL_POLARS, false },
	{ "duckdb.", POOL_DUCKDB, false },       { "_duckdb.", POOL_DUCKDB, false },
	{ "libduckdb", POOL_DUCKDB, false },     { "libc10.", POOL_TORCH, false },
	{ "libtorch_cpu.", POOL_TORCH, true },   { "libarrow.", POOL_ARROW, false },
};

/* Threads that start in a pool's library, but belong to something that is linked into it. */
static const char *const other_thread_names[] = { "jemalloc_bg", "tokio-", "AwsEventLoop" };

/* Every thread starts in some of these, and waits in them. */
static const char *const system_prefixes[] = { "libpthread", "libstdc++", "libc++",
					       "libgcc_s",   "ld-",       "[vdso]" };

struct module_facts {
	pool_set pool;
	bool has_other_threads;
	bool is_system;
	struct image_symbol yield; /* sched_yield(), in the C library */
};

static bool section_has(const struct image *image, const char *section, const char *text)
{
	char bytes[SEARCH_STEP_BYTES];
	size_t length = strlen(text);
	GElf_Shdr header;

	if (!image_section(image, section, &header))
		return false;

	uint64_t size = MIN(header.sh_size, MAX_SEARCHED_BYTES);
	for (uint64_t at = 0; at < size; at += sizeof(bytes) - length) {
		size_t part = MIN(size - at, sizeof(bytes));

		if (!image_read_file(image, header.sh_offset + at, bytes, part))
			return false;
		if (memmem(bytes, part, text, length))
			return true;
	}
	return false;
}

/* Rayon is linked into whatever uses it, and such files seldom have symbols. */
static bool has_rayon(const struct module *module)
{
	if (!module->image || module->is_executable || !module->file || module->file->is_remote ||
	    !section_has(module->image, ".comment", "rustc version"))
		return false;

	bool is_found = section_has(module->image, ".rodata", "RAYON_NUM_THREADS");
	image_shed_pages(module->image);
	return is_found;
}

static struct module_facts examine(const struct module *module)
{
	const struct module_traits *traits = module_known_traits(module);
	const char *name = base_name(module->path);
	struct module_facts facts = {
		.is_system = find_prefix(name, system_prefixes, ARRAY_SIZE(system_prefixes)),
	};

	if (traits && (traits->roles & MODULE_C_LIBRARY)) {
		facts.is_system = true;
		image_find_export(module->image, "sched_yield", &facts.yield);
	}
	for (size_t i = 0; i < ARRAY_SIZE(known_libraries); i++) {
		if (starts_with(name, known_libraries[i].prefix)) {
			facts.pool = known_libraries[i].pool;
			facts.has_other_threads = known_libraries[i].has_other_threads;
		}
	}
	if (!facts.pool && !facts.is_system && has_rayon(module))
		facts.pool = POOL_RAYON;
	return facts;
}

static struct module_facts facts_of(struct pool_libraries *libraries, const struct module *module)
{
	if (!module || module->loading)
		return (struct module_facts){ 0 };

	const uint32_t *key = &module->serial;
	struct module_facts *facts = table_find(&libraries->modules, key, sizeof(*key));
	if (!facts && (facts = table_add(&libraries->modules, key, sizeof(*key), sizeof(*facts))))
		*facts = examine(module);
	return facts ? *facts : (struct module_facts){ 0 };
}

static bool is_evaluator(const struct stacks *stacks, size_t index)
{
	return sites_get(&stacks->sites, stacks->merger.native_sites.items[index])->role ==
	       CODE_EVALUATOR;
}

static bool has_other_name(const struct sample *sample, pool_set pool)
{
	char name[TASK_NAME_BYTES + 1] = "";

	memcpy(name, sample->head->thread_name, TASK_NAME_BYTES);
	/* A library with rayon can have any other threads, but those tend to be given names. */
	if (pool == POOL_RAYON)
		return !starts_with(name, "rayon") &&
		       strncmp(name, sample->head->process_name, TASK_NAME_BYTES) != 0;
	return find_prefix(name, other_thread_names, ARRAY_SIZE(other_thread_names));
}

struct pool_traces pool_libraries_trace(struct pool_libraries *libraries,
					const struct stacks *stacks, const struct sample *sample)
{
	const struct native_frame *frames = stacks->natives.items;
	struct pool_traces traces = { .is_whole = stacks->natives.count && !stacks->native_cause };
	struct module_facts facts = { 0 };
	struct module_facts outermost = { 0 };
	size_t call_count = 0; /* of frames outside the system's libraries */
	bool has_work = false;

	for (size_t i = 0; i < stacks->natives.count; i++) {
		if (!i || frames[i].place.module != frames[i - 1].place.module)
			facts = facts_of(libraries, frames[i].place.module);
		traces.is_spinning |=
			frames[i].place.address - facts.yield.address < facts.yield.size;
		if (facts.is_system)
			continue;
		traces.reaches_python |= is_evaluator(stacks, i);
		*(traces.reaches_python ? &traces.outer : &traces.inner) |= facts.pool;
		has_work |= !(facts.pool & MERE_SCHEDULERS);
		outermost = facts;
		call_count++;
	}
	if (!traces.is_whole)
		return traces;
	traces.reaches_python = true;
	traces.shows_home = call_count > 0;
	if (!outermost.has_other_threads && !has_other_name(sample, outermost.pool))
		traces.home = outermost.pool;
	/* OpenBLAS waits for a job in the very function with which its threads start. */
	traces.is_spinning |=
		(call_count && !has_work) || (traces.home == POOL_OPENBLAS && call_count == 1);
	return traces;
}

void pool_libraries_clear(struct pool_libraries *libraries)
{
	table_clear(&libraries->modules);
}
