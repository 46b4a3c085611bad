#pragma once

/* A service is the name under which a store, or the chart of `serve`, files a process's samples. */

#include "profile/profile.h"

/* In the order of the values of --service-from. */
enum service_source {
	SERVICE_FROM_ID,
	SERVICE_FROM_WORKLOAD, /* by names that outlast a container */
};

/* A zeroed one is the default. */
struct service_naming {
	const char *name; /* of every sample, unless it is NULL */
	enum service_source source;
};

struct service {
	char *name; /* NULL without memory; the caller frees it */
	bool is_named_by_process;
};

/* The service of the samples that have the label set `set`. */
struct service service_of(const struct profile *profile, uint32_t set,
			  const struct service_naming *naming);
