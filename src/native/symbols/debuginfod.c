#include "native/symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>

/* Loaded on demand: it brings in libcurl and dozens more, which would slow every start. */
#define LIBRARY "libdebuginfod.so.1"

int debuginfod_fetch(const char *build_id, const struct logger *logger, char **path)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !servers[strspn(servers, " ")] || !*build_id)
		return -1;

	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NODELETE);
	if (!library) {
		log_warning(logger, "DEBUGINFOD_URLS is set, but %s; install libdebuginfod1",
			    dlerror());
		return -1;
	}

	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const char *, int, char **) =
		dlsym(library, "debuginfod_find_debuginfo");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	void *client = begin && find && end ? begin() : NULL;
	int result = -ENOSYS;

	if (client) {
		/* A length of 0 says that the id is in hex. */
		result = find(client, build_id, 0, path);
		end(client);
	}
	dlclose(library);
	if (result < 0 && result != -ENOENT)
		log_warning(logger, "debuginfod failed for build id %s: %s; check DEBUGINFOD_URLS",
			    build_id, strerror(-result));
	return MAX(result, -1);
}
