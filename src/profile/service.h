#pragma once

/* A service is the name under which a store, or the chart of `serve`, files a process's samples. */

#include "profile/profile.h"

/* In the order of the values of --service-from. */
enum service_source {
	SERVICE_FROM_ID,
	SERVICE_FROM_WORKLOAD, /* by names that outlast a container */
	SERVICE_SOURCE_COUNT
};

/* The key by which a query asks for those names, as if they were a label. */
static inline const char *service_key(enum service_source source)
{
	return source == SERVICE_FROM_WORKLOAD ? "workload" : "service";
}

/* SERVICE_SOURCE_COUNT for any other key. */
static inline enum service_source service_source_by_key(const char *key)
{
	enum service_source source = SERVICE_FROM_ID;

	while (source < SERVICE_SOURCE_COUNT && !equals(key, service_key(source)))
		source++;
	return source;
}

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
