#include "collect/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/watch_programs.h"
#include "native/libraries.h"
#include "native/symbols/function_search.h"
#include "native/x86_64/throw_entry.h"

/* The kernel takes tens of milliseconds to remove each. */
#define MAX_PROBES 512
/* Files without probes stay open only to give near matches. */
#define MAX_KEPT_FILES 256
#define MAX_KNOWN_FILES 16384

struct file_version {
	uint64_t device;
	uint64_t inode;
	struct timespec modified;
};

struct probe_site {
	uint64_t offset;
	uint32_t request;
};

struct probed_file {
	int fd;            /* -1 unless it is kept */
	uint32_t searched; /* a bit for each request */
	VECTOR(struct probe_site) sites;
};

/* A process with probes. They outlast an exec, so it is known by its id. */
struct host {
	VECTOR(const struct probed_file *) files;
	VECTOR(int) probes;
};

static bool read_version(int fd, struct file_version *version)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return false;
	*version = (struct file_version){ status.st_dev, status.st_ino, status.st_mtim };
	return true;
}

/* "z", "libz" and "libz.so.1" all name libz.so.1.2.13. */
static bool is_library(const char *library, const char *path, const struct file_version *version)
{
	const char *name = base_name(path);
	struct stat status;

	if (strchr(library, '/'))
		return equals(library, path) ||
		       (stat(library, &status) == 0 && status.st_dev == version->device &&
			status.st_ino == version->inode);
	if (!starts_with(name, library) && starts_with(name, "lib"))
		name += strlen("lib");
	return !*library || (starts_with(name, library) && strchr(".-", name[strlen(library)]));
}

static void search_code(const struct image *image, struct function_entries *entries,
			struct probe_findings *findings)
{
	uint64_t offset;
	enum throw_entry result = throw_entry_find(image, &offset);

	if (result == THROW_ENTRY_UNKNOWN ||
	    (result == THROW_ENTRY_FOUND && !vector_push(&entries->offsets, offset)))
		snprintf(findings->hidden_in, sizeof(findings->hidden_in), "%s",
			 base_name(image_path(image)));
}

static void search_file(struct probes *probes, struct probed_file *file, const struct image *image,
			int root_fd, const struct identity *user)
{
	struct debug_search search = *collector_modules(probes->collector)->search;

	search.user = user;
	for (uint32_t i = 0; i < probes->request_count; i++) {
		const struct probe_request *request = &probes->requests[i];
		struct probe_findings *findings = &probes->findings[i];
		struct function_entries entries = { 0 };

		if (!request->symbol ||
		    !is_library(request->library, image_path(image), table_key(file)))
			continue;
		function_search(image, request->symbol, root_fd,
				request->uses_debug_files ? &search : NULL, &entries);
		if (request->is_throw && !entries.offsets.count)
			search_code(image, &entries, findings);
		file->searched |= 1U << i;
		findings->has_library = true;
		findings->has_indirect |= entries.has_indirect;
		vector_for_each(offset, &entries.offsets)
			findings->has_function |=
				vector_push(&file->sites, (struct probe_site){ *offset, i });
		vector_free(&entries.offsets);
	}
}

static struct image *open_image(int fd, const char *path)
{
	struct image *image = NULL;

	error_free(image_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, &image));
	return image;
}

/* NULL if it cannot be read. Its debug file is opened as `user`, if there is one. */
static struct probed_file *examine(struct probes *probes, int fd, const char *path, int root_fd,
				   const struct identity *user)
{
	struct file_version version;

	if (!read_version(fd, &version))
		return NULL;

	struct probed_file *file = table_find(&probes->files, &version, sizeof(version));
	if (file)
		return file;
	file = table_add(&probes->files, &version, sizeof(version), sizeof(*file));
	if (!file)
		return NULL;

	struct image *image = open_image(fd, path);
	if (image)
		search_file(probes, file, image, root_fd, user);
	image_free(image);

	bool is_kept =
		file->sites.count || (file->searched && probes->kept_count++ < MAX_KEPT_FILES);
	file->fd = is_kept ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
	return file;
}

static struct probed_file *examine_mapped(struct probes *probes, const struct mapped_file *mapped)
{
	struct probed_file **entry =
		table_find(&probes->by_serial, &mapped->serial, sizeof(mapped->serial));

	if (entry || mapped->fd < 0)
		return entry ? *entry : NULL;
	entry = table_add(&probes->by_serial, &mapped->serial, sizeof(mapped->serial),
			  sizeof(void *));
	if (entry)
		*entry = examine(probes, mapped->fd, mapped->path,
				 mapped->root ? mapped->root->fd : -1, mapped->user);
	return entry ? *entry : NULL;
}

void probes_expect(struct probes *probes, const char *command)
{
	struct libraries libraries = { 0 };
	AUTO_CLOSE int root_fd = open("/", O_PATH | O_CLOEXEC);

	if (command)
		libraries_add_program(&libraries, command);
	for (uint32_t i = 0; i < probes->request_count; i++) {
		const struct probe_request *request = &probes->requests[i];

		if (request->likely_library)
			libraries_add(&libraries, request->likely_library);
	}
	for (uint32_t i = 0; i < pool_count(&libraries.paths); i++) {
		const char *path = pool_bytes(&libraries.paths, i);
		AUTO_CLOSE int fd = open_regular(path);
		struct probed_file *file = fd < 0 ? NULL : examine(probes, fd, path, root_fd, NULL);

		if (file && file->sites.count && !vector_push(&probes->expected, file))
			break;
	}
	libraries_clear(&libraries);
}

static struct error *plant_site(struct probes *probes, struct host *host, const struct probe *probe)
{
	int fd;

	if (probes->planted_count == MAX_PROBES)
		return error_new(E2BIG, "watch fewer processes, or name the function more exactly",
				 "more than %d probes are needed", MAX_PROBES);
	if (!vector_reserve(&host->probes, host->probes.count + 1))
		return error_oom();
	TRY(watch_programs_plant(collector_source(probes->collector)->programs, probe, &fd));
	host->probes.items[host->probes.count++] = fd;
	probes->planted_count++;
	return NULL;
}

static bool is_planted(const struct probes *probes, pid_t pid, const struct probed_file *file)
{
	const struct host *host = table_find(&probes->hosts, &pid, sizeof(pid));

	for (size_t i = 0; host && i < host->files.count; i++) {
		if (host->files.items[i] == file)
			return true;
	}
	return false;
}

/* `is_late` says that the file's code may have run since it was mapped. */
static struct error *plant(struct probes *probes, pid_t pid, const struct probed_file *file,
			   bool is_late)
{
	struct file_version version;

	if (!file || !file->sites.count || is_planted(probes, pid, file))
		return NULL;
	vector_for_each(site, &file->sites)
		probes->findings[site->request].was_probed_late |= is_late;

	struct host *host = table_ensure(&probes->hosts, &pid, sizeof(pid), sizeof(*host));
	if (!host)
		return error_oom();
	/* In a file that was overwritten, a probe could land inside an instruction. */
	if (!read_version(file->fd, &version) || memcmp(&version, table_key(file), sizeof(version)))
		return NULL;
	if (!vector_push(&host->files, file))
		return error_oom();
	vector_for_each(site, &file->sites) {
		struct probe probe = { pid, file->fd, site->offset, site->request,
				       probes->requests[site->request].is_throw };

		TRY(plant_site(probes, host, &probe));
	}
	return NULL;
}

static struct error *plant_all(struct probes *probes, const struct process *process)
{
	vector_for_each(mapping, &process->mappings) {
		const struct probed_file *file =
			mapping->file ? examine_mapped(probes, mapping->file) : NULL;

		TRY(plant(probes, process->pid, file, probes->is_under_way));
	}
	vector_for_each(file, &probes->expected)
		TRY(plant(probes, process->pid, *file, false));
	return NULL;
}

struct error *probes_update(struct probes *probes, const struct process *process)
{
	struct error *error = plant_all(probes, process);

	if (error && error->code == ESRCH)
		error_free(TAKE(error));
	return error;
}

static void remove_host(struct probes *probes, struct host *host)
{
	watch_programs_remove(host->probes.items, host->probes.count);
	probes->planted_count -= host->probes.count;
	vector_free(&host->probes);
	vector_free(&host->files);
	table_remove(&probes->hosts, host);
}

void probes_tidy(struct probes *probes)
{
	table_for_each(struct host, host, &probes->hosts) {
		if (!processes_by_pid(collector_processes(probes->collector),
				      *(const pid_t *)table_key(host)))
			remove_host(probes, host);
	}
	if (table_count(&probes->by_serial) < MAX_KNOWN_FILES)
		return;
	table_clear(&probes->by_serial);
	table_for_each(struct probed_file, file, &probes->files) {
		if (file->fd < 0 && !file->sites.count)
			table_remove(&probes->files, file);
	}
}

void probes_find_near(const struct probes *probes, uint32_t request, struct near_names *near)
{
	table_for_each(struct probed_file, file, &probes->files) {
		struct image *image = file->fd >= 0 && file->searched >> request & 1
					      ? open_image(file->fd, "")
					      : NULL;

		if (image)
			function_search_near(image, probes->requests[request].symbol, near);
		image_free(image);
	}
}

void probes_clear(struct probes *probes)
{
	table_for_each(struct host, host, &probes->hosts)
		remove_host(probes, host);
	table_for_each(struct probed_file, file, &probes->files) {
		close_if_open(file->fd);
		vector_free(&file->sites);
	}
	table_clear(&probes->files);
	table_clear(&probes->by_serial);
	vector_free(&probes->expected);
}
