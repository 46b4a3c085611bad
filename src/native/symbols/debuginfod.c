#include "native/symbols/debuginfod.h"

#include <errno.h>

#include "base/dynamic_library.h"

/* Declared here, so that building needs no header of the library's. */
struct debuginfod_functions {
	void *(*begin)(void);
	int (*find_debuginfo)(void *client, const char *build_id, int length, char **path);
	void (*end)(void *client);
};

static const struct dynamic_library libdebuginfod = {
	.package = "libdebuginfod1",
	.sonames = (const char *const[]){ "libdebuginfod.so.1", NULL },
	.names = (const char *const[]){ "debuginfod_begin", "debuginfod_find_debuginfo",
					"debuginfod_end", NULL },
};

int debuginfod_fetch(const char *build_id, const struct logger *logger, char **path)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !servers[strspn(servers, " ")] || !*build_id)
		return -1;

	struct debuginfod_functions call;
	struct error *error = dynamic_library_load(&libdebuginfod, &call);
	if (error) {
		log_warning(logger, "DEBUGINFOD_URLS is set, but %s; install %s", error->cause,
			    libdebuginfod.package);
		error_free(error);
		return -1;
	}

	void *client = call.begin();
	int result = -ENOSYS;

	if (client) {
		/* A length of 0 says that the id is in hex. */
		result = call.find_debuginfo(client, build_id, 0, path);
		call.end(client);
	}
	if (result < 0 && result != -ENOENT)
		log_warning(logger, "debuginfod failed for build id %s: %s; check DEBUGINFOD_URLS",
			    build_id, strerror(-result));
	return MAX(result, -1);
}
