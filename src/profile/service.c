#include "profile/service.h"

#include <ctype.h>
#include <stdio.h>

#include "profile/labels.h"

#define RANDOM_ID_DIGITS 32

/* How much of a unit's name names a service; 0 if it names none. Instances of a template are one
 * service, but a user's manager holds unrelated programs. */
static size_t service_length(const char *unit)
{
	if (!ends_with(unit, SERVICE_SUFFIX) || starts_with(unit, "user@"))
		return 0;
	return MIN(strcspn(unit, "@"), strlen(unit) - strlen(SERVICE_SUFFIX));
}

/* systemd-run makes up a name for each run: run-u7, run-p7-i8 or run-rID. podman calls a health
 * check's unit after its container's id. */
static bool is_made_up(const char *unit)
{
	if (starts_with(unit, "run-u") || starts_with(unit, "run-p"))
		return isdigit((unsigned char)unit[strlen("run-u")]);
	unit += starts_with(unit, "run-r") ? strlen("run-r") : 0;
	return strspn(unit, HEX_DIGITS) >= RANDOM_ID_DIGITS;
}

static struct service by_process(const char *process)
{
	/* Kernel threads are named like kworker/3:1. */
	size_t length = strcspn(process, "/");

	return (struct service){ length ? strndup(process, length) : strdup("unknown_service"),
				 .is_named_by_process = true };
}

static struct service by_id(const struct profile *profile, uint32_t set)
{
	const char *container = label_text(profile, set, LABEL_CONTAINER);
	const char *unit = label_text(profile, set, LABEL_UNIT);

	if (*container)
		return (struct service){ .name = strndup(container, SHORT_CONTAINER_ID) };
	if (service_length(unit))
		return (struct service){ .name = strndup(unit, service_length(unit)) };
	return by_process(label_text(profile, set, LABEL_PROCESS));
}

static struct service by_workload(const struct profile *profile, uint32_t set)
{
	const char *namespace = label_text(profile, set, LABEL_NAMESPACE);
	const char *container = label_text(profile, set, LABEL_CONTAINER_NAME);
	const char *unit = label_text(profile, set, LABEL_UNIT);
	const char *executable = label_text(profile, set, LABEL_EXECUTABLE);
	char *name;

	if (*namespace && *container)
		return (struct service){ .name = asprintf(&name, "%s/%s", namespace, container) < 0
							 ? NULL
							 : name };
	if (*container)
		return (struct service){ .name = strdup(container) };
	if (service_length(unit) && !is_made_up(unit))
		return (struct service){ .name = strndup(unit, service_length(unit)) };
	if (*executable)
		return (struct service){ .name = strdup(executable) };
	return by_process(label_text(profile, set, LABEL_PROCESS));
}

struct service service_of(const struct profile *profile, uint32_t set,
			  const struct service_naming *naming)
{
	if (naming->name)
		return (struct service){ .name = strdup(naming->name) };
	return naming->source == SERVICE_FROM_WORKLOAD ? by_workload(profile, set)
						       : by_id(profile, set);
}
