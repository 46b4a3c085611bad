#include "base/dynamic_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

static struct error *load_shared(const struct dynamic_library *library, void *pointers)
{
	void *handle = NULL;
	char cure[96];

	snprintf(cure, sizeof(cure), "install it; Debian's package is %s", library->package);
	for (const char *const *soname = library->sonames; !handle && *soname; soname++)
		handle = dlopen(*soname, RTLD_NOW | RTLD_LOCAL);
	if (!handle)
		return error_new(ENOENT, cure, "cannot load a library: %s", dlerror());

	for (size_t i = 0; library->functions[i].name; i++) {
		void *function = dlsym(handle, library->functions[i].name);

		if (!function)
			return error_new(ENOSYS, cure, "a library is too old: %s", dlerror());
		memcpy((char *)pointers + i * sizeof(function), &function, sizeof(function));
	}
	return NULL;
}

struct error *dynamic_library_load(const struct dynamic_library *library, void *pointers)
{
	if (!IS_ONE_FILE)
		return load_shared(library, pointers);
	for (size_t i = 0; library->functions[i].name; i++) {
		void (*function)(void) = library->functions[i].linked;

		memcpy((char *)pointers + i * sizeof(function), &function, sizeof(function));
	}
	return NULL;
}
