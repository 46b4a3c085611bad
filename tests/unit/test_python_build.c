#include <fcntl.h>
#include <sys/stat.h>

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_damaged_interpreter_is_survived),
		workshop_test(only_glibc_builds_from_3_7_have_a_gil_head),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
