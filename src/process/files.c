#include "process/files.h"

#include <errno.h>

#include "process/file_opening.h"

#define DELETED_SUFFIX " (deleted)"

/* The size and time tell a file from what it is after being overwritten in place. They are 0 for
 * one that could not be opened. */
struct file_version {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	struct timespec modified;
};

struct root *root_share(struct root *root)
{
	if (root)
		root->references++;
	return root;
}

void root_release(struct file_table *table, struct root *root)
{
	if (!root || --root->references)
		return;
	close(root->fd);
	table_remove(&table->roots, root);
}

static void update_root(struct file_table *table, struct opened_file *opened, struct root **current)
{
	AUTO_CLOSE int fd = opened->root_fd;
	struct root *root = fd < 0 ? NULL
				   : table_ensure(&table->roots, &opened->root,
						  sizeof(opened->root), sizeof(*root));

	if (!root)
		return;
	if (root->references++ == 0)
		root->fd = take_fd(&fd);
	root_release(table, *current);
	*current = root;
}

static char *copy_path(const char *path)
{
	size_t length = strlen(path);

	return strndup(path,
		       length - (ends_with(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0));
}

static void report_unopened(struct file_table *table, const char *path, int error)
{
	const char *cure = error == EMFILE ? "raise the limit on open files (ulimit -n)"
					   : "run as root, or grant CAP_SYS_PTRACE and "
					     "CAP_DAC_READ_SEARCH";

	if (table->has_warned || (error != EMFILE && error != EACCES && error != EPERM)) {
		log_detail(table->logger, "cannot open %s: %s", path, strerror(error));
		return;
	}
	table->has_warned = true;
	log_warning(table->logger, "cannot open %s (%s), so stacks will end there; %s", path,
		    strerror(error), cure);
}

struct mapped_file *file_table_acquire(struct file_table *table, const struct process_event *event,
				       struct root **root, struct worker **worker,
				       uint64_t timeout_ns, bool *timed_out)
{
	struct opened_file opened = { .fd = -1, .root_fd = -1, .error = ETIMEDOUT };
	struct file_version version = { event->mapping.device, event->mapping.inode, 0, { 0 } };

	if (worker &&
	    !open_mapped_file(worker, timeout_ns, event, *root ? (*root)->fd : -1, &opened))
		*timed_out = true;
	update_root(table, &opened, root);

	AUTO_CLOSE int fd = opened.fd;
	if (fd >= 0) {
		version.size = (uint64_t)opened.status.st_size;
		version.modified = opened.status.st_mtim;
	}

	struct mapped_file *file = table_find(&table->files, &version, sizeof(version));
	if (file)
		return file_table_share(table, file);

	AUTO_FREE char *path = copy_path(event->mapping.path);
	file = path ? table_add(&table->files, &version, sizeof(version), sizeof(*file)) : NULL;
	if (!file)
		return NULL;
	if (fd < 0)
		report_unopened(table, path, opened.error);
	*file = (struct mapped_file){
		.serial = ++table->last_serial,
		.path = TAKE(path),
		.fd = take_fd(&fd),
		.root = root_share(*root),
		.is_executable = opened.is_executable,
		.references = 1,
	};
	return file;
}

struct mapped_file *file_table_share(struct file_table *table, struct mapped_file *file)
{
	if (file && file->references++ == 0)
		table->unused_count--;
	return file;
}

void file_table_release(struct file_table *table, struct mapped_file *file)
{
	if (file && --file->references == 0)
		table->unused_count++;
}

bool mapped_file_is_intact(const struct mapped_file *file)
{
	const struct file_version *version = table_key(file);
	struct stat status;

	return fstat(file->fd, &status) == 0 && (uint64_t)status.st_size == version->size &&
	       status.st_mtim.tv_sec == version->modified.tv_sec &&
	       status.st_mtim.tv_nsec == version->modified.tv_nsec;
}

void file_table_trim(struct file_table *table, size_t keep)
{
	table_for_each(struct mapped_file, file, &table->files) {
		if (table->unused_count <= keep)
			return;
		if (file->references)
			continue;
		table->on_closing(table->context, file);
		close_if_open(file->fd);
		root_release(table, file->root);
		free(file->path);
		table_remove(&table->files, file);
		table->unused_count--;
	}
}
