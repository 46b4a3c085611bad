#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "python/frames/walker.h"
#include "python/interpreter/runtime.h"
#include "unit.h"
#include "workshop.h"

#define ROUNDS 40
#define BYTES_PER_FAULT 256

struct findings {
	int readable;
	int evaluators;
};

static void examine(const uint8_t *bytes, size_t size, struct findings *findings)
{
	struct image_symbol evaluator = { 0 };
	struct python_runtime runtime;
	struct image *image;
	struct error *error = image_from_memory(bytes, size, "python3", &image);

	if (error) {
		error_free(error);
		return;
	}

	struct cfi *cfi = cfi_new(image);
	struct python_build *build = python_build_detect(image, cfi);
	if (build) {
		image_find_export(image, "_PyEval_EvalFrameDefault", &evaluator);
		findings->readable += python_runtime_locate(
			build, 0, &(struct loaded_image){ .image = image }, &runtime);
		findings->evaluators +=
			python_build_role(build, evaluator.address) == CODE_EVALUATOR;
	}
	python_build_free(build);
	cfi_free(cfi);
	image_free(image);
}

static void a_damaged_interpreter_is_survived(void **state)
{
	AUTO_CLOSE int fd = open("/usr/bin/python3", O_RDONLY | O_CLOEXEC);
	struct findings findings = { 0 };
	struct stat status;
	unsigned seed = 1;

	(void)state;
	assert_int_equal(fstat(fd, &status), 0);

	size_t size = status.st_size;
	AUTO_FREE uint8_t *bytes = malloc(size);
	for (int round = 0; round < ROUNDS; round++) {
		/* In turn: the section headers, the symbols at the start, and anywhere. */
		size_t span = (size_t[]){ 2048, 1 << 16, size }[round % 3];
		size_t start = round % 3 ? 0 : size - span;

		assert_int_equal(pread(fd, bytes, size, 0), size);
		for (size_t i = 0; i < span / BYTES_PER_FAULT; i++)
			bytes[start + rand_r(&seed) % span] = rand_r(&seed);
		examine(bytes, size, &findings);
	}
	/* The damage must leave enough for the deeper code to run. */
	assert_in_range(findings.readable, ROUNDS / 4, ROUNDS);
	assert_in_range(findings.evaluators, ROUNDS / 4, ROUNDS);
}

/* Enough of Python 2.7 to be recognised. Later versions are told by further symbols. */
#define STAND_IN                                                                  \
	"char PyCode_Type[8], PyCapsule_New[8]; void PyEval_EvalFrameEx(void) {}" \
	"static void *volatile head; void *PyInterpreterState_Head(void) { return head; }"
#define SINCE_3_6 "void _PyEval_EvalFrameDefault(void) {}"
#define SINCE_3_7 SINCE_3_6 "char _PyRuntime[1520];"
#define WITH_GLIBC "-Wl,--no-as-needed -lc"

static void only_glibc_builds_from_3_7_have_a_gil_head(void **state)
{
	static const struct {
		const char *version;
		const char *source;
		const char *libraries;
		bool has_gil_head;
	} cases[] = {
		{ "2.7", "", WITH_GLIBC, false },
		{ "3.6", SINCE_3_6, WITH_GLIBC, false },
		{ "3.7", SINCE_3_7, WITH_GLIBC, true },
		{ "3.7", SINCE_3_7, "-nostdlib", false },
	};
	struct workshop *workshop = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct python_runtime runtime;

		workshop_run(workshop,
			     "rm -f python.so; echo '%s%s' | gcc -O2 -shared -fPIC -o python.so "
			     "-xc - %s",
			     STAND_IN, cases[i].source, cases[i].libraries);
		workshop_open(workshop, "/python.so");

		struct cfi *cfi = cfi_new(workshop->image);
		struct python_build *build = python_build_detect(workshop->image, cfi);
		assert_non_null(build);
		assert_true(python_runtime_locate(build, 0, NULL, &runtime));
		assert_string_equal(runtime.version.text, cases[i].version);
		assert_int_equal(runtime.has_gil_head, cases[i].has_gil_head);
		python_build_free(build);
		cfi_free(cfi);
	}
}

static bool read_own(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size };
	struct iovec remote = { (void *)address, size };

	(void)memory;
	return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* Has a loaded library store a state that no interpreter lists, and looks for that. */
static bool finds_own_state(void *library, struct thread_local_place place)
{
	struct python_runtime runtime = { .version = { .major = 3, .minor = 12 } };
	struct python_thread thread = { .thread_pointer = (uintptr_t)__builtin_thread_pointer() };
	struct python_walker *walker = python_walker_new(1);
	uint64_t state[32] = { 0 };
	struct python_layout layout;
	struct python_walk walk;
	struct link_map *loaded;
	void (*set_state)(void *);

	assert_true(python_layout_of(&runtime.version, 0, GLIBC_MUTEX_BYTES, NULL, &layout));
	assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &loaded), 0);
	runtime.interpreter.layout = layout.walker;
	runtime.interpreter.thread_variable = place.offset;
	runtime.interpreter.thread_variable_module =
		place.module ? place.module + loaded->l_addr : 0;
	state[layout.walker.thread_id / 8] = pthread_self();
	state[layout.walker.thread_status / 8] = UINT8_MAX;
	*(void **)&set_state = dlsym(library, "set_state");
	set_state(state);
	python_walker_walk(walker, &runtime, &(struct memory){ .read = read_own }, &thread, &walk);
	python_walker_free(walker);
	return walk.stack.thread_state == (uintptr_t)state;
}

static void a_library_s_thread_local_state_is_found_or_not_claimed(void **state)
{
	static const struct {
		const char *flags;
		bool is_known;
	} cases[] = {
		{ "", true },
		{ "-DBEFORE=100000", true }, /* too much to lie beside the program's own */
		{ "-ftls-model=local-dynamic -fno-plt", true },
#ifdef __aarch64__
		{ "-mbranch-protection=standard", true },
		{ "-ftls-model=initial-exec", true },
		{ "-mtls-dialect=trad", false },
#else
		{ "-fno-omit-frame-pointer -fcf-protection", true },
		{ "-ftls-model=initial-exec", false },
		{ "-mtls-dialect=gnu2", false },
#endif
	};
	struct workshop *workshop = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct image_symbol accessor;
		char path[128];

		snprintf(path, sizeof(path), "%s/%zu.so", workshop->path, i);
		workshop_run(workshop,
			     "echo '__thread long before[BEFORE] = { 1 }; "
			     "__attribute__((visibility(\"hidden\"))) __thread void *state; "
			     "void *get_state(void) { return state; } "
			     "void set_state(void *new) { state = new; }' | "
			     "gcc -O2 -shared -fPIC -DBEFORE=1 -w -o %s -xc - %s",
			     path, cases[i].flags);
		workshop_open(workshop, path + strlen(workshop->path));
		assert_true(image_find_export(workshop->image, "get_state", &accessor));

		struct thread_local_place place =
			python_code_returned_thread_local(workshop->image, accessor);
		void *library = dlopen(path, RTLD_NOW);
		assert_non_null(library);
		assert_int_equal(place.offset || place.module, cases[i].is_known);
		assert_int_equal(finds_own_state(library, place), cases[i].is_known);
		dlclose(library);
	}
}

static void a_program_s_thread_local_state_is_found(void **state)
{
	struct workshop *workshop = *state;
	struct image_symbol accessor;
	long offset = strtol(
		workshop_run(workshop,
			     "echo '__thread long before[999] = { 1 }; __thread void *state; "
			     "void *get_state(void) { return state; } "
			     "int main(void) { printf(\"%%ld\", "
			     "(char *)&state - (char *)__builtin_thread_pointer()); }' | "
			     "gcc -O2 -include stdio.h -o program -xc - && ./program"),
		NULL, 10);

	workshop_open(workshop, "/program");
	assert_true(image_find_symbol(workshop->image, "get_state", &accessor));

	struct thread_local_place place =
		python_code_returned_thread_local(workshop->image, accessor);
	assert_int_equal(place.offset, offset);
	assert_int_equal(place.module, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_damaged_interpreter_is_survived),
		workshop_test(only_glibc_builds_from_3_7_have_a_gil_head),
		workshop_test(a_library_s_thread_local_state_is_found_or_not_claimed),
		workshop_test(a_program_s_thread_local_state_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
