#include "process/workload.h"

#include <stdio.h>

#include "base/file.h"

#define STATIC_POD_UID_LENGTH 32

/* The way down one path of cgroups. */
struct descent {
	struct workload *workload;
	uid_t owner; /* the first other than root of the cgroups so far */
	bool is_in_container;
};

/* "ID" or "RUNTIME-ID" with the cgroupfs driver; with systemd's, "RUNTIME-ID.scope" or
 * "SLICE:RUNTIME:ID". */
static bool read_container(struct workload *workload, const char *name)
{
	size_t length = strlen(name) - (ends_with(name, ".scope") ? strlen(".scope") : 0);

	/* The monitor of CRI-O and Podman is named after a container, but runs outside it. */
	if (length < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
		return false;

	const char *id = name + length - CONTAINER_ID_LENGTH;
	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || (id > name && !strchr("-:", id[-1])))
		return false;
	memcpy(workload->container, id, CONTAINER_ID_LENGTH);
	return true;
}

/* "podUID", or "kubepods-CLASS-podUID.slice" with underscores in the place of dashes. */
static bool read_pod(struct workload *workload, const char *name)
{
	const char *start = starts_with(name, "pod") ? name : strstr(name, "-pod");

	if (!start)
		return false;

	const char *uid = strstr(start, "pod") + strlen("pod");
	size_t length = strspn(uid, HEX_DIGITS "-_");
	if ((length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH) ||
	    (uid[length] && !starts_with(uid + length, ".slice")))
		return false;
	for (size_t i = 0; i < length; i++)
		workload->pod[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	workload->pod[length] = '\0';
	return true;
}

static bool is_unit(const char *name)
{
	return ends_with(name, SERVICE_SUFFIX) || ends_with(name, ".scope") ||
	       ends_with(name, ".socket") || ends_with(name, ".mount") || ends_with(name, ".swap");
}

static void note_key(struct descent *descent, const char *name, bool is_container)
{
	struct workload *workload = descent->workload;
	struct container_key key = { .engine = ENGINE_DOCKER, .owner = descent->owner };

	if (*workload->pod)
		key.engine = ENGINE_KUBERNETES;
	else if (starts_with(name, "libpod-"))
		key.engine = ENGINE_PODMAN;
	if (is_container)
		memcpy(key.id, workload->container, sizeof(key.id));
	memcpy(key.pod, workload->pod, sizeof(key.pod));
	workload->innermost = key;
	if (!descent->is_in_container)
		workload->outermost = key;
	descent->is_in_container |= is_container;
}

/* Takes names from the outermost in, so the innermost of each kind stays. */
static void read_name(struct descent *descent, const char *name, uid_t owner)
{
	struct workload *workload = descent->workload;
	bool is_pod = read_pod(workload, name);
	bool is_container = read_container(workload, name);

	if (is_pod || is_container)
		note_key(descent, name, is_container);
	/* A container's scope only repeats its id, and a unit around it is the runtime's. But
	 * podman puts a payload into the unit that was made to run it, as Quadlet's is. */
	if (is_container && !starts_with(name, "libpod-payload-"))
		workload->unit[0] = '\0';
	else if (is_unit(name)) /* systemd escapes a name that could clash with a control file */
		snprintf(workload->unit, sizeof(workload->unit), "%s", name + (name[0] == '_'));
	descent->owner = descent->owner ?: owner;
}

/* A path does not say whose its cgroups are, except that of a user's manager. */
void workload_from_path(struct workload *workload, const char *path)
{
	struct descent descent = { .workload = workload };
	char name[CGROUP_NAME_BYTES];

	while (*path) {
		size_t length = strcspn(path, "/");

		snprintf(name, sizeof(name), "%.*s", (int)length, path);
		read_name(&descent, name,
			  starts_with(name, "user@")
				  ? (uid_t)strtoul(name + strlen("user@"), NULL, 10)
				  : 0);
		path += length + (path[length] == '/');
	}
}

void workload_from_names(struct workload *workload, const struct cgroup_names *names)
{
	const char *levels[MAX_NAMED_CGROUP_LEVELS];
	struct descent descent = { .workload = workload };
	size_t size = MIN(names->size, sizeof(names->text));
	size_t count = 0;

	for (const char *name = names->text, *end;
	     count < ARRAY_SIZE(levels) &&
	     (end = memchr(name, '\0', (size_t)(names->text + size - name)));
	     name = end + 1)
		levels[count++] = name;
	for (size_t level = count; level--;)
		read_name(&descent, levels[level], names->owners[level]);
	/* Only the root has no name. Short of it, anything may be around these cgroups. */
	if (count && *levels[count - 1])
		workload->outermost = workload->innermost = (struct container_key){ 0 };
}

/* Each line is "NUMBER:CONTROLLERS:PATH". Hierarchies of version 1 count too, and come first. */
void workload_of_process(struct workload *workload, pid_t pid)
{
	AUTO_FREE char *text = read_kernel_file(NULL, "/proc/%d/cgroup", pid);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		workload_from_path(workload, strchr(line, '/') ?: "");
}
