#pragma once

#include "native/module.h"
#include "python/interpreter/build.h"

/* What a module is, as far as that changes how its frames are merged and shown. */
struct module_traits {
	struct python_build *python; /* NULL unless it holds an interpreter */
	uint8_t roles;               /* of enum module_role */
	bool is_greenlet;
	bool has_warned; /* about an interpreter that cannot be read */
};

/* Worked out on first need. NULL without memory. */
struct module_traits *module_traits(struct module *module);

/* Call it before the module closes. */
void module_traits_free(struct module *module);
