/* python_probe describe FILE     prints NAME=VALUE for all that is known of an interpreter
 * python_probe roles FILE        prints ROLE START END for each stretch of code that has a role
 * python_probe lines MAJOR MINOR checks the records of programs/python/line_tables.py, on stdin */

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "python/frames/line_table.h"
#include "python/interpreter/build.h"

/* clang-format off */
#define WALKER_MEMBERS(X) \
	X(interpreter_next) X(interpreter_threads) X(interpreter_collecting) X(thread_next) \
	X(thread_interpreter) X(thread_frame) X(thread_id) X(thread_status) X(thread_gil) \
	X(thread_gil_mask) X(cframe_frame) X(cframe_previous) X(frame_previous) X(frame_code) \
	X(frame_position) X(frame_owner) X(frame_is_entry) X(frame_bytecode_index) X(object_type) \
	X(object_length) X(code_file) X(code_name) X(code_qualname) X(code_lines) \
	X(code_first_line) X(code_version) X(code_first_traceable) X(code_bytecode) \
	X(code_bytecode_copies) X(bytes_data) X(str_state) X(str_kind_shift) X(str_ascii_data) \
	X(str_wide_data) X(frame_object) X(frame_object_line) X(frame_generator) \
	X(generator_resumer)
#define RUNTIME_MEMBERS(X) X(interpreters) X(gil_holder) X(thread_key) X(collecting)
/* clang-format on */

static void describe(const struct python_build *build)
{
	const struct python_anatomy *anatomy = python_build_anatomy(build);

	printf("version=%s\n", python_build_version(build)->text);
	printf("free_threaded=%d\n", python_build_version(build)->is_free_threaded);
	if (python_build_obstacle(build)) {
		printf("obstacle=%s\n", python_build_obstacle(build));
		return;
	}
	printf("interp_head=%" PRIu64 "\n", anatomy->interpreters);
	printf("collecting=%" PRIu64 "\n", anatomy->collecting);
	printf("gil_variables=%" PRIu64 "\n", anatomy->gil_variables.address);
	printf("code_counter=%" PRIu64 "\n",
	       anatomy->code_counter.is_member ? 0 : anatomy->code_counter.where);
	printf("layout.interpreter_code_counter=%" PRIu64 "\n",
	       anatomy->code_counter.is_member ? anatomy->code_counter.where : 0);
#define X(name) printf("layout." #name "=%u\n", anatomy->layout.walker.name);
	WALKER_MEMBERS(X)
#undef X
#define X(name) printf("layout.runtime_" #name "=%u\n", anatomy->layout.runtime.name);
	RUNTIME_MEMBERS(X)
#undef X
#define X(name, since)                                  \
	if (anatomy->debug.is_present[PY_DEBUG_##name]) \
		printf("debug." #name "=%u\n", anatomy->debug.values[PY_DEBUG_##name]);
	PYTHON_DEBUG_MEMBERS(X)
#undef X
}

static void print_roles(struct python_build *build, const struct image *image)
{
	static const char *const names[] = { [CODE_EVALUATOR] = "evaluator",
					     [CODE_COLLECTOR] = "collector",
					     [CODE_THROWER] = "thrower" };
	enum code_role current = CODE_ORDINARY;
	GElf_Shdr text;

	if (!image_section(image, ".text", &text))
		return;
	for (uint64_t address = text.sh_addr; address <= text.sh_addr + text.sh_size; address++) {
		enum code_role role = python_build_role(build, address);

		if (role != current && current != CODE_ORDINARY)
			printf("%" PRIu64 "\n", address);
		if (role != current && role != CODE_ORDINARY)
			printf("%s %" PRIu64 " ", names[role], address);
		current = role;
	}
}

static int examine(const char *command, const char *path)
{
	struct image *image;
	struct error *error = image_open(open(path, O_RDONLY | O_CLOEXEC), path, &image);

	if (error) {
		error_free(error);
		return 1;
	}

	struct cfi *cfi = cfi_new(image);
	struct python_build *build = python_build_detect(image, cfi);
	if (build && equals(command, "describe"))
		describe(build);
	else if (build)
		print_roles(build, image);
	python_build_free(build);
	cfi_free(cfi);
	image_free(image);
	return 0;
}

static int check_lines(const struct python_version *version)
{
	struct {
		uint32_t first_line;
		uint32_t table_size;
		uint32_t count;
	} head;
	struct {
		int32_t position;
		struct python_location location;
	} expected;
	uint64_t checked = 0;
	uint64_t differences = 0;

	while (fread(&head, sizeof(head), 1, stdin)) {
		AUTO_FREE uint8_t *bytes = malloc(head.table_size);
		struct python_line_table table = { bytes, head.table_size, head.first_line, false };
		AUTO_FREE struct python_line_mark *marks =
			calloc(python_line_mark_count(table.size) + 1, sizeof(*marks));

		if (fread(bytes, 1, head.table_size, stdin) != head.table_size)
			return 1;
		for (; head.count && fread(&expected, sizeof(expected), 1, stdin); head.count--) {
			struct python_location found =
				python_locate_marked(version, &table, marks, expected.position);

			checked++;
			differences += memcmp(&found, &expected.location, sizeof(found)) != 0;
		}
	}
	printf("%" PRIu64 " %" PRIu64 "\n", checked, differences);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 4 && equals(argv[1], "lines"))
		return check_lines(&(struct python_version){ .major = strtoul(argv[2], NULL, 10),
							     .minor = strtoul(argv[3], NULL, 10) });
	return argc == 3 ? examine(argv[1], argv[2]) : 2;
}
