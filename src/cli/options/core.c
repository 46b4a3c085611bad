#include "cli/options/core.h"

#include <errno.h>

#include "base/file.h"
#include "cli/privileges.h"
#include "process/core/core_file.h"

static bool is_meant_as_core(const char *word)
{
	if (!word[strspn(word, "0123456789, \t\n")])
		return false;

	AUTO_CLOSE int fd = open_regular(word);
	return starts_with(base_name(word), "core") || (fd >= 0 && core_file_is_likely(fd));
}

struct error *core_settings_check(const struct core_settings *settings,
				  const struct target_settings *target,
				  const struct operands *operands)
{
	if (settings->path && (operands->words.count || target_is_set(&target->target) ||
			       target->target.with_children))
		return error_new(EINVAL, "give --core FILE alone; a core names its program itself",
				 "both a core file and another target are named");
	vector_for_each(word, &operands->words) {
		if (is_meant_as_core(*word))
			return error_new(EINVAL, "to read a core file, put --core before it",
					 "'%s' is not a process id", *word);
	}
	if (settings->root && !settings->path)
		return error_new(EINVAL, "leave it out, or add --core FILE",
				 "--root is only for a core file");
	return NULL;
}

unsigned int core_settings_privileges(const struct core_settings *settings)
{
	bool enters_container = starts_with(settings->path, "/proc/") ||
				(settings->root && starts_with(settings->root, "/proc/"));

	return PRIVILEGE_FILES | PRIVILEGE_SOURCES | (enters_container ? PRIVILEGE_ROOTS : 0);
}

const struct flag_group core_flags = {
	.title = "Target",
	.flags =
		(const struct flag[]){
			{ "core", 0, "FILE",
			  "read a core file of the kernel or of gdb, plain or compressed; needs no "
			  "privilege",
			  flag_set_text, .member = offsetof(struct core_settings, path),
			  .kind = VALUE_FILE },
			{ "root", 0, "DIR",
			  "with --core: the process's root directory, for a core from a container "
			  "or another machine",
			  flag_set_text, .member = offsetof(struct core_settings, root),
			  .kind = VALUE_DIRECTORY },
			{ 0 },
		},
};
