/* Docker keeps a file for each container, which has its name and also its secrets. */

#include <stdio.h>

#include "process/containers/engines.h"

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/* A task of Swarm is SERVICE.SLOT.ID, and a container of `compose run` PROJECT-SERVICE-run-ID, with
 * underscores in Compose 1. An image can bring any labels, so they only say where the name ends. */
static void cut_random_end(char *name, const json_t *labels)
{
	const char *swarm = text_of(labels, "com.docker.swarm.service.name");
	const char *project = text_of(labels, "com.docker.compose.project");
	const char *joint = starts_with(name, project) && name[strlen(project)] == '_' ? "_" : "-";
	char run[NAME_MAX + 1];

	snprintf(run, sizeof(run), "%s%s%s%srun%s", project, joint,
		 text_of(labels, "com.docker.compose.service"), joint, joint);
	if (*swarm && starts_with(name, swarm) && name[strlen(swarm)] == '.')
		name[strlen(swarm)] = '\0';
	else if (starts_with(name, run))
		name[strlen(run) - 1] = '\0';
}

static void read_data_root(struct host_files *host, const char *path, name_questions *questions)
{
	vector_for_each(question, questions) {
		char *name = question->names.container_name;

		if (!question_is_for(question, ENGINE_DOCKER))
			continue;

		json_t *file = host_files_read_json(host, "%s%s/containers/%s/config.v2.json",
						    host->home, path, question->about.id);
		const char *given = text_of(file, "Name");
		if (name_copy(name, sizeof(question->names.container_name),
			      given + (*given == '/')))
			cut_random_end(name,
				       json_object_get(json_object_get(file, "Config"), "Labels"));
		json_decref(file);
	}
}

void docker_read_names(struct host_files *host, name_questions *questions)
{
	if (*host->home)
		read_data_root(host, "/.local/share/docker", questions);
	if (host->owner || !questions_are_for(questions, ENGINE_DOCKER))
		return;

	json_t *settings = host_files_read_json(host, "/etc/docker/daemon.json");
	if (*text_of(settings, "data-root"))
		read_data_root(host, text_of(settings, "data-root"), questions);
	json_decref(settings);
	read_data_root(host, "/var/lib/docker", questions);
	read_data_root(host, "/var/snap/docker/common/var-lib-docker", questions);
}
