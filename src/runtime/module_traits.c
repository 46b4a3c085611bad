#include "runtime/module_traits.h"

#include "base/frame.h"

static bool is_greenlet(const struct image *image)
{
	static const char *const entry_points[] = { "PyInit__greenlet", "PyInit_greenlet",
						    "init_greenlet", "initgreenlet" };

	if (!strstr(base_name(image_path(image)), "greenlet"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(entry_points); i++) {
		if (image_find_export(image, entry_points[i], NULL))
			return true;
	}
	return false;
}

struct module_traits *module_traits(struct module *module)
{
	if (module->attachment)
		return module->attachment;

	struct module_traits *traits = module->attachment = calloc(1, sizeof(*traits));
	if (traits && module->image) {
		traits->python = python_build_detect(module->image, module->cfi);
		traits->roles = traits->python ? MODULE_RUNTIME : 0;
		if (image_find_export(module->image, "__libc_start_main", NULL))
			traits->roles |= MODULE_C_LIBRARY;
		traits->is_greenlet = is_greenlet(module->image);
		/* Most of a large program's libraries are never looked at again. */
		image_shed_pages(module->image);
	}
	return traits;
}

void module_traits_free(struct module *module)
{
	struct module_traits *traits = TAKE(module->attachment);

	if (traits)
		python_build_free(traits->python);
	free(traits);
}
