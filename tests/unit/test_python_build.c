#include <fcntl.h>
#include <sys/stat.h>

#include "python/interpreter/runtime.h"
#include "unit.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_damaged_interpreter_is_survived) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
