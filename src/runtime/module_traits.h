#pragma once

/* What a module is, as far as that changes how its frames are merged and shown. runtimes.c works
 * it out, and keeps it as the module's attachment. */

#include "runtime/host.h"

struct module_traits {
	void *builds[RUNTIME_COUNT]; /* each NULL unless the module holds that runtime */
	uint8_t roles;               /* of enum module_role */
	bool switches_stacks;
	bool has_warned; /* about a runtime that cannot be read */
};

/* NULL unless a runtime has been told of a mapping of the module, or a stack has passed through it.
 */
static inline struct module_traits *module_known_traits(const struct module *module)
{
	return module ? module->attachment : NULL;
}

/* Says why a module's runtime cannot be read, once for each module. Accepts NULL for that. */
PRINTF_LIKE(3)
void module_warn_of_runtime(const struct runtime_host *host, const struct module *module,
			    const char *format, ...);
