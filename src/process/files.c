#include "process/files.h"

#include <errno.h>
#include <sys/resource.h>

#define DELETED_SUFFIX " (deleted)"

/* One for the table, and one that the file's reader may hold. */
#define DESCRIPTORS_PER_FILE 2
#define DESCRIPTORS_PER_CPU 4

struct inode_key {
	uint64_t device;
	uint64_t inode;
};

/* The size and time tell a file from what it is after being overwritten in place. They are 0 for
 * one that could not be opened. */
struct file_version {
	struct inode_key mapped;
	uint64_t volume; /* on btrfs, inode numbers repeat within the mapping's device */
	uint64_t size;
	struct timespec modified;
};

void file_table_set_budget(struct file_table *table)
{
	rlim_t for_cpus = (rlim_t)sysconf(_SC_NPROCESSORS_CONF) * DESCRIPTORS_PER_CPU;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		table->budget =
			limit.rlim_cur - limit.rlim_cur / 4 - MIN(for_cpus, limit.rlim_cur / 2);
}

bool file_table_is_full(const struct file_table *table)
{
	return table->budget &&
	       table->open_count * DESCRIPTORS_PER_FILE + table_count(&table->roots) >=
		       table->budget;
}

struct mapped_file *file_table_recall(const struct file_table *table,
				      const struct mapping_change *mapping)
{
	struct inode_key key = { mapping->device, mapping->inode };
	struct mapped_file **entry = table_find(&table->by_inode, &key, sizeof(key));

	/* While it is open, no other file can get its inode number. */
	return entry && mapped_file_is_intact(*entry) ? *entry : NULL;
}

static void remember(struct file_table *table, struct mapped_file *file)
{
	struct mapped_file **entry = table_ensure(&table->by_inode, table_key(file),
						  sizeof(struct inode_key), sizeof(void *));

	if (entry)
		*entry = file;
}

static void forget(struct file_table *table, const struct mapped_file *file)
{
	struct mapped_file **entry =
		table_find(&table->by_inode, table_key(file), sizeof(struct inode_key));

	if (entry && *entry == file)
		table_remove(&table->by_inode, entry);
}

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

bool file_table_find_root(struct file_table *table, const struct process_change *change,
			  struct root **root, struct process_source *source)
{
	struct opened_file opened;
	bool finished = source->open_file(source, change, -1, &opened);

	update_root(table, &opened, root);
	return finished;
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

struct mapped_file *file_table_acquire(struct file_table *table,
				       const struct process_change *change, struct root **root,
				       struct process_source *source, bool *timed_out)
{
	struct opened_file opened = { .fd = -1, .root_fd = -1, .error = ETIMEDOUT };
	struct file_version version = { .mapped = { change->mapping.device,
						    change->mapping.inode } };
	const struct file_version unopened = version;

	if (source && !source->open_file(source, change, *root ? (*root)->fd : -1, &opened))
		*timed_out = true;
	update_root(table, &opened, root);

	AUTO_CLOSE int fd = opened.fd;
	if (fd >= 0) {
		version.volume = opened.status.st_dev;
		version.size = (uint64_t)opened.status.st_size;
		version.modified = opened.status.st_mtim;
	}

	struct mapped_file *file = table_find(&table->files, &version, sizeof(version));
	if (!file && fd >= 0 && file_table_is_full(table)) {
		close(take_fd(&fd));
		opened.error = EMFILE;
		version = unopened;
		file = table_find(&table->files, &version, sizeof(version));
	}
	if (file && !file->root)
		file->root = root_share(*root);
	if (file)
		return file_table_share(table, file);

	AUTO_FREE char *path = copy_path(change->mapping.path);
	AUTO_FREE struct identity *user = fd < 0 ? NULL : malloc(sizeof(*user));
	if (!path || (fd >= 0 && !user))
		return NULL;
	file = table_add(&table->files, &version, sizeof(version), sizeof(*file));
	if (!file)
		return NULL;
	if (user)
		*user = opened.user;
	else
		report_unopened(table, path, opened.error);
	*file = (struct mapped_file){
		.serial = ++table->last_serial,
		.device = change->mapping.device,
		.inode = change->mapping.inode,
		.path = TAKE(path),
		.fd = take_fd(&fd),
		.root = root_share(*root),
		.user = TAKE(user),
		.is_executable = opened.is_executable,
		.references = 1,
	};
	table->open_count += file->fd >= 0;
	if (file->fd >= 0 && opened.can_be_recalled)
		remember(table, file);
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
	if (!file || --file->references)
		return;
	table->unused_count++;
	file->released_at = ++table->release_count;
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
		if (file->references || table->release_count - file->released_at < keep)
			continue;
		table->on_closing(table->context, file);
		forget(table, file);
		table->open_count -= file->fd >= 0;
		close_if_open(file->fd);
		root_release(table, file->root);
		free(file->path);
		free(file->user);
		table_remove(&table->files, file);
		table->unused_count--;
	}
}
