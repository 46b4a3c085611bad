#include "runtime/module_traits.h"

#include <stdarg.h>
#include <stdio.h>

void module_warn_of_runtime(const struct runtime_host *host, const struct module *module,
			    const char *format, ...)
{
	struct module_traits *traits = module_known_traits(module);
	char obstacle[512];
	va_list arguments;

	if (!traits || traits->has_warned)
		return;
	traits->has_warned = true;
	va_start(arguments, format);
	vsnprintf(obstacle, sizeof(obstacle), format, arguments);
	va_end(arguments);
	log_warning(host->logger, "%s, so %s gets only native and kernel frames", obstacle,
		    module->path);
}
