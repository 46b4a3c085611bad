#include "cli/options/target.h"

#include <errno.h>

#include "base/number.h"

/* Commas, and what lies between the ids that `pidof` and `pgrep` print. */
#define PID_SEPARATORS ", \t\n"

struct error *target_settings_add_pids(struct target_settings *settings, const char *list)
{
	AUTO_FREE char *copy = strdup(list);
	bool is_valid = false;
	char *rest;

	if (!copy)
		return error_oom();
	for (char *word = strtok_r(copy, PID_SEPARATORS, &rest); word;
	     word = strtok_r(NULL, PID_SEPARATORS, &rest)) {
		uint64_t pid;
		struct error *error = parse_count(word, 1, INT32_MAX, &pid);

		is_valid = !error;
		error_free(error);
		if (!is_valid)
			break;
		if (!vector_push(&settings->target.pids, (pid_t)pid))
			return error_oom();
	}
	return is_valid ? NULL
			: error_new(EINVAL, "give process ids, such as 1234 or 1234,5678",
				    "'%s' is not a process id", list);
}

static struct error *set_pids(void *settings, const struct flag *flag, const char *value)
{
	(void)flag;
	return target_settings_add_pids(settings, value);
}

static struct error *set_pattern(void *settings, const struct flag *flag, const char *value)
{
	struct command_pattern *pattern;

	TRY(command_pattern_new(value, &pattern));
	command_pattern_free(pattern);
	return flag_set_text(settings, flag, value);
}

static void clear(void *settings)
{
	target_clear(&((struct target_settings *)settings)->target);
}

struct error *target_settings_check(const struct target_settings *settings,
				    const struct operands *operands)
{
	const struct target *target = &settings->target;
	bool has_processes = target_is_set(target);

	if ((target->pids.count > 0) + target->is_all + (target->cgroup != NULL) > 1)
		return error_new(EINVAL, "give only one of them",
				 "-p, -a and --cgroup each name a whole target");
	if (target->pattern && (target->pids.count || operands->command))
		return error_new(EINVAL, "leave it out, or leave out the other target",
				 "--match narrows only -a and --cgroup");
	if (has_processes && operands->command)
		return error_new(EINVAL, "give only one of them",
				 "both running processes and a command are named");
	if (!has_processes && !operands->command)
		return error_new(EINVAL, "give -p PID, -a, --cgroup PATH, or -- COMMAND",
				 "nothing to observe");
	return NULL;
}

const struct flag_group target_flags = {
	.title = "Target",
	.flags =
		(const struct flag[]){
			{ "pid", 'p', "PID[,PID]", "observe these processes", set_pids,
			  .kind = VALUE_PID },
			{ "children", 0, NULL, "also their descendants, present and future",
			  flag_set_true,
			  .member = offsetof(struct target_settings, target.with_children) },
			{ "all", 'a', NULL, "observe every process in this PID namespace and below",
			  flag_set_true,
			  .member = offsetof(struct target_settings, target.is_all) },
			{ "cgroup", 0, "PATH", "observe the processes in a cgroup (v2) and below",
			  flag_set_text, .member = offsetof(struct target_settings, target.cgroup),
			  .kind = VALUE_DIRECTORY },
			{ "match", 0, "REGEX",
			  "of all or of the cgroup, only those whose command line matches",
			  set_pattern, .member = offsetof(struct target_settings, target.pattern) },
			{ 0 },
		},
	.clear = clear,
};

const struct flag_group launch_flags = {
	.title = "Target",
	.flags =
		(const struct flag[]){
			{ "as-root", 0, NULL,
			  "under sudo, run the command after -- as root and not as the invoking "
			  "user",
			  flag_set_true, .member = offsetof(struct target_settings, as_root) },
			{ 0 },
		},
};
