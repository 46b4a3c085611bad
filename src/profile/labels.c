#include "profile/labels.h"

#include <stddef.h>

#include "profile/model.h"

static const struct {
	const char *key;
	size_t offset; /* of its text in struct workload */
} workload_labels[WORKLOAD_LABEL_COUNT] = {
	[WORKLOAD_CONTAINER] = { LABEL_CONTAINER, offsetof(struct workload, container) },
	[WORKLOAD_POD] = { LABEL_POD, offsetof(struct workload, pod) },
	[WORKLOAD_UNIT] = { LABEL_UNIT, offsetof(struct workload, unit) },
	[WORKLOAD_NAMESPACE] = { LABEL_NAMESPACE, offsetof(struct workload, names.namespace) },
	[WORKLOAD_POD_NAME] = { LABEL_POD_NAME, offsetof(struct workload, names.pod_name) },
	[WORKLOAD_CONTAINER_NAME] = { LABEL_CONTAINER_NAME,
				      offsetof(struct workload, names.container_name) },
};

const char *workload_label_key(enum workload_label label)
{
	return workload_labels[label].key;
}

const char *workload_label_text(const struct workload *workload, enum workload_label label)
{
	return (const char *)workload + workload_labels[label].offset;
}

bool label_is_of_workload(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(workload_labels); i++) {
		if (equals(key, workload_labels[i].key))
			return true;
	}
	return false;
}

const char *label_recorded_key(size_t index)
{
	static const char *const keys[] = {
		LABEL_PROCESS, LABEL_EXECUTABLE, LABEL_PID,    LABEL_THREAD,  LABEL_TID,
		LABEL_STATE,   LABEL_TASK,       LABEL_PARKED, LABEL_REQUEST,
	};

	if (index < ARRAY_SIZE(keys))
		return keys[index];
	index -= ARRAY_SIZE(keys);
	return index < ARRAY_SIZE(workload_labels) ? workload_labels[index].key : NULL;
}

bool label_is_reserved(const char *key)
{
	static const char *const keys[] = {
		LABEL_PID,  LABEL_TID,       LABEL_PROCESS, LABEL_THREAD, LABEL_STATE,
		LABEL_TASK, LABEL_CONTAINER, LABEL_POD,     LABEL_UNIT,
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (equals(key, keys[i]))
			return true;
	}
	return false;
}

bool label_is_recorded(const char *key)
{
	for (size_t i = 0; label_recorded_key(i); i++) {
		if (equals(key, label_recorded_key(i)))
			return true;
	}
	return false;
}

bool label_is_of_variable(const char *key)
{
	return equals(key, LABEL_REQUEST) || !label_is_recorded(key);
}

const struct profile_label *label_find(const struct profile *profile, uint32_t set, const char *key)
{
	size_t count;
	const struct profile_label *labels = profile_labels(profile, set, &count);

	while (count--) {
		if (equals(profile_string(profile, (uint32_t)labels[count].key), key))
			return &labels[count];
	}
	return NULL;
}

const char *label_text(const struct profile *profile, uint32_t set, const char *key)
{
	const struct profile_label *label = label_find(profile, set, key);

	return label ? profile_string(profile, label->text) : "";
}

int64_t label_number(const struct profile *profile, uint32_t set, const char *key)
{
	const struct profile_label *label = label_find(profile, set, key);

	return label ? label->number : 0;
}

/* A process has the name of its first thread. Other names that it takes say more than its
 * program's: a script's, or a server's role. */
const char *process_title(const char *process, const char *executable)
{
	static const char *const of_any_thread[] = { "MainThread", "node-MainThread", "Main Thread",
						     "main-thread" };

	for (size_t i = 0; executable && *executable && i < ARRAY_SIZE(of_any_thread); i++) {
		if (strcasecmp(process, of_any_thread[i]) == 0)
			return executable;
	}
	return process;
}

const char *label_process_title(const struct profile *profile, uint32_t set)
{
	return process_title(label_text(profile, set, LABEL_PROCESS),
			     label_text(profile, set, LABEL_EXECUTABLE));
}
