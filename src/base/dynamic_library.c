#include "base/dynamic_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

struct error *dynamic_library_load(const struct dynamic_library *library, void *functions)
{
	void *handle = NULL;
	char cure[96];

	snprintf(cure, sizeof(cure), "install it; Debian's package is %s", library->package);
	for (const char *const *soname = library->sonames; !handle && *soname; soname++)
		handle = dlopen(*soname, RTLD_NOW | RTLD_LOCAL);
	if (!handle)
		return error_new(ENOENT, cure, "cannot load a library: %s", dlerror());

	for (size_t i = 0; library->names[i]; i++) {
		void *function = dlsym(handle, library->names[i]);

		if (!function)
			return error_new(ENOSYS, cure, "a library is too old: %s", dlerror());
		memcpy((char *)functions + i * sizeof(function), &function, sizeof(function));
	}
	return NULL;
}
