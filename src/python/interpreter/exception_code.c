#include "python/interpreter/exception_code.h"

#include "native/exits.h"

#define MAX_WRAPPER_BYTES 128

static struct image_symbol function_named(const struct image *image, const char *name)
{
	struct image_symbol symbol;

	return image_find_symbol(image, name, &symbol) ? symbol : (struct image_symbol){ 0 };
}

/* PyErr_PrintEx() is often inlined, but it ends in a jump to a static function that is not. */
static uint64_t find_printer(const struct image *image)
{
	struct image_symbol wrapper = function_named(image, "PyErr_PrintEx");
	uint64_t address = wrapper.address;
	branches exits = { 0 };

	if (wrapper.size && wrapper.size <= MAX_WRAPPER_BYTES)
		exits_find(image, wrapper, &exits);
	vector_for_each(branch, &exits) {
		if (!branch->is_call)
			address = branch->target;
	}
	vector_free(&exits);
	return address;
}

void python_find_exception_code(const struct image *image, uint64_t offsets[SIGN_COUNT])
{
	uint64_t addresses[SIGN_COUNT] = {
		[SIGN_TRACED] = function_named(image, "PyTraceBack_Here").address,
	};

	if (addresses[SIGN_TRACED]) {
		addresses[SIGN_PRINTED] = find_printer(image);
		addresses[SIGN_UNRAISABLE] =
			function_named(image, "PyErr_FormatUnraisable").address /* from 3.13 */
				?: function_named(image, "_PyErr_WriteUnraisableMsg").address;
		addresses[SIGN_FORMATTED] = function_named(image, "PyUnicode_FromFormat").address;
	}
	for (size_t i = 0; i < SIGN_COUNT; i++) {
		if (!addresses[i] || !image_file_offset(image, addresses[i], 1, &offsets[i]))
			offsets[i] = 0;
	}
}
