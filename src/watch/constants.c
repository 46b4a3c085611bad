#include "watch/constants.h"

#include "native/module_read.h"

#define TEXT_STEP_BYTES 32

/* Only code is in the mappings, so this asks each. */
const struct module *constants_module_at(const struct constants *constants, uint64_t *address)
{
	vector_for_each(mapping, &constants->process->mappings) {
		uint64_t bias;
		uint64_t offset;
		const struct module *module =
			mapping->file ? modules_for_mapping(constants->modules, constants->process,
							    mapping, &bias)
				      : NULL;

		if (module && module->image &&
		    image_file_offset(module->image, *address - bias, 1, &offset)) {
			*address -= bias;
			return module;
		}
	}
	return NULL;
}

const char *constants_text(const struct constants *constants, uint64_t address, char *text,
			   size_t size)
{
	const struct module *module = constants_module_at(constants, &address);

	memset(text, 0, size);
	for (size_t done = 0, step = TEXT_STEP_BYTES; module && strlen(text) == done;) {
		step = MIN(step, size - 1 - done);
		if (step && module_read(module, address + done, text + done, step))
			done += step;
		else if (step > 1)
			step = 1;
		else
			break;
	}
	return text;
}
