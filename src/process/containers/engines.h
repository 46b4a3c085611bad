#pragma once

/* What Kubernetes, Docker and podman leave on a host that tells a container's names. All of this
 * can block, and belongs in a job that runs apart. */

#include <dirent.h>
#include <jansson.h>

#include "process/containers/lookup.h"

/* The files of a host, as far as they speak for the containers of one user. */
struct host_files {
	int root_fd;
	uid_t owner;
	size_t bytes_read;
	char home[PATH_MAX]; /* empty for root, and if it is unknown */
};

/* False if there is no such root directory. Otherwise close `root_fd` after use. */
bool host_files_open(struct host_files *host, const char *root, uid_t owner);

/* NULL unless the file is the owner's, of a plausible size, and JSON. */
PRINTF_LIKE(2) json_t *host_files_read_json(struct host_files *host, const char *format, ...);

/* NULL if it cannot be opened. */
DIR *host_files_list(const struct host_files *host, const char *path);

/* Whether that engine may have the container, which has no name yet. */
static inline bool question_is_for(const struct name_question *question,
				   enum container_engine engine)
{
	return question->about.engine == engine && !*question->names.container_name;
}

bool questions_are_for(const name_questions *questions, enum container_engine engine);

/* Copies a name that an engine could have given, and that fits. `name` may be NULL. */
bool name_copy(char *room, size_t size, const char *name);

/* Each fills in the names that it finds. */
void kubernetes_read_names(const struct host_files *host, name_questions *questions);
void docker_read_names(struct host_files *host, name_questions *questions);
void podman_read_names(struct host_files *host, name_questions *questions);

/* From the processes that podman leaves running, wherever its storage is. */
void podman_ask_monitors(uid_t owner, name_questions *questions);
