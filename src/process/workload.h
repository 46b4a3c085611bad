#pragma once

/* A workload is the container, pod and unit of a process, as its cgroup's path tells them, and the
 * names that people know the first two by. */

#include <stdint.h>
#include <sys/types.h>

#include "bpf/records.h"

#define CONTAINER_ID_LENGTH 64
#define SHORT_CONTAINER_ID 12 /* as engines show it */
#define POD_UID_LENGTH 36
#define HEX_DIGITS "0123456789abcdef" /* of both */
#define SERVICE_SUFFIX ".service"

enum container_engine {
	ENGINE_NONE,
	ENGINE_KUBERNETES,
	ENGINE_PODMAN,
	ENGINE_DOCKER, /* or any that is not known */
};

/* What a container's names are looked up by. */
struct container_key {
	char id[CONTAINER_ID_LENGTH + 1]; /* empty for a pod's own cgroup */
	char pod[POD_UID_LENGTH + 1];
	uint16_t engine;
	uid_t owner; /* who could have made the cgroup: root, or the user it was delegated to */
};

/* These are in no cgroup's path. */
struct workload_names {
	char namespace[64];
	char pod_name[254];
	char container_name[256];
};

/* Each text is empty where it does not apply, or is unknown. */
struct workload {
	/* These two differ where one container is inside another. */
	struct container_key outermost;
	struct container_key innermost;
	char container[CONTAINER_ID_LENGTH + 1];
	char pod[POD_UID_LENGTH + 1];
	char unit[CGROUP_NAME_BYTES];
	struct workload_names names; /* comes last, so that all before it can be a key */
};

/* These fill in a zeroed workload, all but its names: from a cgroup's path, from what BPF noted,
 * and from /proc. */
void workload_from_path(struct workload *workload, const char *path);
void workload_from_names(struct workload *workload, const struct cgroup_names *names);
void workload_of_process(struct workload *workload, pid_t pid);
