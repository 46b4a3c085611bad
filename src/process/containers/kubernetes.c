/* The kubelet names its logs after their containers, whatever the runtime. No log is opened. */

#include "process/containers/engines.h"

#define LOG_SUFFIX ".log"
#define MIN_ID_DIGITS 12

static bool name_pod(struct workload_names *names, const char *namespace, const char *pod)
{
	struct workload_names found = { 0 };

	if (!name_copy(found.namespace, sizeof(found.namespace), namespace) ||
	    !name_copy(found.pod_name, sizeof(found.pod_name), pod))
		return false;
	*names = found;
	return true;
}

/* POD_NAMESPACE_CONTAINER-ID.log, cut before the suffix to the longest name of a file. */
static void read_link_name(char *name, name_questions *questions)
{
	size_t least_digits = strlen(name) == NAME_MAX ? MIN_ID_DIGITS : CONTAINER_ID_LENGTH;
	char *id = strrchr(name, '-');

	if (!id || !ends_with(id, LOG_SUFFIX))
		return;
	*id++ = '\0';

	size_t digits = strlen(id) - strlen(LOG_SUFFIX);
	const char *pod = strsep(&name, "_");
	const char *namespace = strsep(&name, "_");
	vector_for_each(question, questions) {
		struct workload_names *names = &question->names;

		if (question_is_for(question, ENGINE_KUBERNETES) && digits >= least_digits &&
		    strncmp(question->about.id, id, digits) == 0 && name_pod(names, namespace, pod))
			name_copy(names->container_name, sizeof(names->container_name), name);
	}
}

/* NAMESPACE_POD_UID. It is there before the pod's containers, and serves for its sandbox too. */
static void read_folder_name(char *name, name_questions *questions)
{
	const char *namespace = strsep(&name, "_");
	const char *pod = strsep(&name, "_");

	vector_for_each(question, questions) {
		if (name && question_is_for(question, ENGINE_KUBERNETES) &&
		    equals(question->about.pod, name))
			name_pod(&question->names, namespace, pod);
	}
}

static void read_folder(const struct host_files *host, const char *path,
			void (*read_name)(char *name, name_questions *questions),
			name_questions *questions)
{
	DIR *folder = questions_are_for(questions, ENGINE_KUBERNETES) ? host_files_list(host, path)
								      : NULL;

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		read_name(entry->d_name, questions);
	closedir(folder);
}

void kubernetes_read_names(const struct host_files *host, name_questions *questions)
{
	/* A user can make a cgroup with any pod's name. */
	if (host->owner)
		return;
	read_folder(host, "/var/log/containers", read_link_name, questions);
	read_folder(host, "/var/log/pods", read_folder_name, questions);
}
