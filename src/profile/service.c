#include "profile/service.h"

#include "profile/labels.h"

#define SHORT_CONTAINER_ID 12
#define UNIT_SUFFIX ".service"

struct service service_of(const struct profile *profile, uint32_t set,
			  const struct service_naming *naming)
{
	const char *container = label_text(profile, set, LABEL_CONTAINER);
	const char *unit = label_text(profile, set, LABEL_UNIT);
	const char *process = label_text(profile, set, LABEL_PROCESS);

	if (naming->name)
		return (struct service){ .name = strdup(naming->name) };
	if (*container)
		return (struct service){ .name = strndup(container, SHORT_CONTAINER_ID) };
	/* Instances of a template are one service, but a user's manager holds unrelated programs.
	 */
	if (ends_with(unit, UNIT_SUFFIX) && !starts_with(unit, "user@")) {
		size_t length = MIN(strcspn(unit, "@"), strlen(unit) - strlen(UNIT_SUFFIX));

		if (length)
			return (struct service){ .name = strndup(unit, length) };
	}

	/* Kernel threads are named like kworker/3:1. */
	size_t length = strcspn(process, "/");
	return (struct service){ length ? strndup(process, length) : strdup("unknown_service"),
				 .is_named_by_process = true };
}
