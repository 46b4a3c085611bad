#include "process/workload.h"

#include <stdio.h>

#include "base/file.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36
#define STATIC_POD_UID_LENGTH 32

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
static void read_pod(struct workload *workload, const char *name)
{
	const char *start = starts_with(name, "pod") ? name : strstr(name, "-pod");

	if (!start)
		return;

	const char *uid = strstr(start, "pod") + strlen("pod");
	size_t length = strspn(uid, HEX_DIGITS "-_");
	if ((length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH) ||
	    (uid[length] && !starts_with(uid + length, ".slice")))
		return;
	for (size_t i = 0; i < length; i++)
		workload->pod[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	workload->pod[length] = '\0';
}

static bool is_unit(const char *name)
{
	return ends_with(name, ".service") || ends_with(name, ".scope") ||
	       ends_with(name, ".socket") || ends_with(name, ".mount") || ends_with(name, ".swap");
}

/* Takes names from the outermost in, so the innermost of each kind stays. */
static void read_name(struct workload *workload, const char *name)
{
	read_pod(workload, name);
	/* A container's scope only repeats its id, and a unit around it is the runtime's. */
	if (read_container(workload, name))
		workload->unit[0] = '\0';
	else if (is_unit(name)) /* systemd escapes a name that could clash with a control file */
		snprintf(workload->unit, sizeof(workload->unit), "%s", name + (name[0] == '_'));
}

void workload_from_path(struct workload *workload, const char *path)
{
	char name[CGROUP_NAME_BYTES];

	while (*path) {
		size_t length = strcspn(path, "/");

		snprintf(name, sizeof(name), "%.*s", (int)length, path);
		read_name(workload, name);
		path += length + (path[length] == '/');
	}
}

void workload_from_names(struct workload *workload, const struct cgroup_names *names)
{
	for (size_t end = MIN(names->size, sizeof(names->text)); end && !names->text[end - 1];) {
		const char *previous = memrchr(names->text, '\0', end - 1);

		end = previous ? (size_t)(previous + 1 - names->text) : 0;
		read_name(workload, names->text + end);
	}
}

/* Each line is "NUMBER:CONTROLLERS:PATH". Hierarchies of version 1 count too, and come first. */
void workload_of_process(struct workload *workload, pid_t pid)
{
	AUTO_FREE char *text = read_kernel_file(NULL, "/proc/%d/cgroup", pid);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		workload_from_path(workload, strchr(line, '/') ?: "");
}
