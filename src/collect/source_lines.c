#include "collect/source_lines.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/identity.h"
#include "python/frames/source_text.h"

#define MAX_FILE_BYTES (16 << 20)
#define MAX_KEPT_BYTES (64 << 20)
#define READ_TIMEOUT_NS NS_PER_SECOND

struct owner {
	struct identity identity;
	struct root *root;
	bool is_blocked;
	char *directory;    /* the working one, under the root; may be NULL */
	struct table files; /* of struct source_text, by path */
};

struct reading_job {
	struct job job;
	struct identity identity;
	int root_fd;
	char *bytes;
	size_t size;
	char path[2 * PATH_MAX];
};

static bool read_link(pid_t pid, const char *name, char path[PATH_MAX])
{
	char link[48];

	snprintf(link, sizeof(link), "/proc/%d/%s", pid, name);

	ssize_t length = readlink(link, path, PATH_MAX - 1);
	path[MAX(length, 0)] = '\0';
	return length > 0;
}

static char *working_directory(pid_t pid)
{
	char root[PATH_MAX];
	char directory[PATH_MAX];

	if (!read_link(pid, "root", root) || !read_link(pid, "cwd", directory) ||
	    !starts_with(directory, root))
		return NULL;
	return strdup(directory + strlen(root));
}

static struct owner *find_owner(const struct source_lines *sources, uint64_t space)
{
	return table_find(&sources->owners, &space, sizeof(space));
}

static struct owner *ensure_owner(struct source_lines *sources, const struct process *process)
{
	struct owner *owner = table_ensure(&sources->owners, &process->space,
					   sizeof(process->space), sizeof(*owner));

	if (owner && !owner->root)
		owner->root = root_share(process->root);
	return owner;
}

void source_lines_add_process(struct source_lines *sources, const struct process *process)
{
	struct identity identity;

	if (!process->root || process->ended_at || !identity_read(process->pid, &identity))
		return;

	struct owner *owner = ensure_owner(sources, process);
	if (!owner)
		return;
	owner->identity = identity;
	free(owner->directory);
	owner->directory = working_directory(process->pid);
}

void source_lines_add_ended(struct source_lines *sources, const struct process *process, uid_t user,
			    gid_t group)
{
	struct owner *owner = find_owner(sources, process->space);

	if (!process->root || (owner && owner->identity.user == user))
		return;
	owner = ensure_owner(sources, process);
	if (owner)
		owner->identity = (struct identity){ .user = user, .group = group };
}

static void forget_files(struct owner *owner)
{
	table_for_each(struct source_text, text, &owner->files)
		source_text_clear(text);
	table_clear(&owner->files);
}

static void remove_owner(struct source_lines *sources, struct owner *owner)
{
	forget_files(owner);
	processes_release_root(sources->processes, owner->root);
	free(owner->directory);
	table_remove(&sources->owners, owner);
}

void source_lines_remove_gone(struct source_lines *sources)
{
	table_for_each(struct owner, owner, &sources->owners) {
		if (!processes_by_space(sources->processes, *(const uint64_t *)table_key(owner)))
			remove_owner(sources, owner);
	}
}

static void read_file(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;
	AUTO_CLOSE int fd = identity_open(&job->identity, job->root_fd, job->path);

	job->bytes = fd < 0 ? NULL : read_all(fd, MAX_FILE_BYTES, &job->size);
}

static void discard(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;

	close_if_open(job->root_fd);
	free(job->bytes);
	free(job);
}

static void load(struct source_lines *sources, struct owner *owner, const char *path,
		 struct source_text *text)
{
	struct reading_job *job = calloc(1, sizeof(*job));

	if (!job)
		return;
	job->job = (struct job){ read_file, discard };
	job->identity = owner->identity;
	job->root_fd = fcntl(owner->root->fd, F_DUPFD_CLOEXEC, 0);
	snprintf(job->path, sizeof(job->path), "%s/%s", *path == '/' ? "" : owner->directory, path);
	if (!worker_run(&sources->worker, &job->job, READ_TIMEOUT_NS)) {
		owner->is_blocked = true;
		return;
	}
	if (job->bytes) {
		sources->bytes += job->size;
		source_text_adopt(text, TAKE(job->bytes), job->size);
	}
	discard(&job->job);
}

/* A compiler's relative paths start from where it ran, and `<string>` is no file. */
static bool may_have_source(const struct owner *owner, const struct frame *frame)
{
	if (!frame->line || owner->is_blocked || *frame->file == '<')
		return false;
	return *frame->file == '/' || (frame_is_managed(frame) && owner->directory);
}

const char *source_lines_find(struct source_lines *sources, uint64_t space,
			      const struct frame *frame)
{
	struct owner *owner = find_owner(sources, space);

	if (!owner || !may_have_source(owner, frame))
		return NULL;

	struct source_text *text = table_find(&owner->files, frame->file, strlen(frame->file));
	if (!text && sources->bytes > MAX_KEPT_BYTES) {
		table_for_each(struct owner, each, &sources->owners)
			forget_files(each);
		sources->bytes = 0;
	}
	if (!text &&
	    (text = table_add(&owner->files, frame->file, strlen(frame->file), sizeof(*text))))
		load(sources, owner, frame->file, text);
	return text ? source_text_line(text, frame->line) : NULL;
}

void source_lines_clear(struct source_lines *sources)
{
	table_for_each(struct owner, owner, &sources->owners)
		remove_owner(sources, owner);
	worker_free(TAKE(sources->worker));
	sources->bytes = 0;
}
