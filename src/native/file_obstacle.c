#include "native/file_obstacle.h"

#include <errno.h>

static struct file_obstacle stall(const char *path, uint64_t since)
{
	return (struct file_obstacle){ CAUSE_FILE_STALLED, since, path, 0 };
}

struct file_obstacle file_obstacle_find(const struct mapped_file *file, const struct module *module)
{
	const struct module *own = file->attachment;
	int error = file->state == FILE_PARKED ? EMFILE : module ? module->error : ENOMEM;

	if (file->state == FILE_OPENING)
		return stall(file->path, file->opening_since);
	if (own && own->loading)
		return stall(file->path, own->loading_since);
	return (struct file_obstacle){ error ? CAUSE_FILE_UNREADABLE : CAUSE_NONE, 0, file->path,
				       error };
}

struct file_obstacle file_obstacle_of_miss(const struct module *module)
{
	return stall(module->path, remote_rules_waiting_since(module->remote_rules));
}

const char *file_obstacle_cure(int error)
{
	switch (error) {
	case EMFILE:
	case ENFILE:
		return "raise the limit on open files (ulimit -n)";
	case EACCES:
	case EPERM:
		return "run as root, or grant CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and "
		       "CAP_CHECKPOINT_RESTORE; a FUSE mount needs allow_other";
	case ENOENT:
	case ESTALE:
		return "it was deleted or replaced, which takes CAP_CHECKPOINT_RESTORE and a "
		       "process "
		       "that is still running";
	case ENOEXEC:
		return "install it again";
	default:
		return "check the file and its file system";
	}
}

void file_obstacle_report(struct modules *modules, const struct file_obstacle *obstacle)
{
	if (obstacle->cause == CAUSE_FILE_STALLED && !modules->has_warned_of_stall) {
		modules->has_warned_of_stall = true;
		log_warning(
			modules->logger,
			"reading %s stalls, so stacks end there until it answers; check its file "
			"system",
			obstacle->path);
	} else if (obstacle->cause == CAUSE_FILE_UNREADABLE && !modules->has_warned_of_unreadable) {
		modules->has_warned_of_unreadable = true;
		log_warning(modules->logger, "cannot read %s (%s), so stacks end there; %s",
			    obstacle->path, strerror(obstacle->error),
			    file_obstacle_cure(obstacle->error));
	}
}
