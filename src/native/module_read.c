#include "native/module_read.h"

#include <fcntl.h>

#include "base/clock.h"

#define READ_TIMEOUT_NS (200 * NS_PER_MS)

struct reading {
	struct job job;
	int fd;
	uint64_t offset;
	size_t size;
	bool is_whole;
	char bytes[];
};

static void read_part(struct job *job)
{
	struct reading *reading = (struct reading *)job;
	AUTO_CLOSE int fd = take_fd(&reading->fd);

	reading->is_whole = pread(fd, reading->bytes, reading->size, (off_t)reading->offset) ==
			    (ssize_t)reading->size;
}

static void discard_reading(struct job *job)
{
	close_if_open(((struct reading *)job)->fd);
	free(job);
}

bool module_read(const struct module *module, uint64_t address, void *buffer, size_t size)
{
	struct worker *worker = module->set->source->file_worker;
	const struct mapped_file *file = module->file;
	uint64_t offset;

	if (!module->remote_rules)
		return image_read(module->image, address, buffer, size);

	struct job_terms terms = file_job_terms(file->device, true);
	if (worker_lane_is_late(worker, terms.lane) ||
	    !image_file_offset(module->image, address, size, &offset))
		return false;

	struct reading *reading = malloc(sizeof(*reading) + size);
	if (!reading)
		return false;
	*reading = (struct reading){ { read_part, discard_reading },
				     fcntl(file->fd, F_DUPFD_CLOEXEC, 0),
				     file->image.start + offset,
				     size,
				     false };
	if (!worker_run_on_terms(&worker, &reading->job, terms, READ_TIMEOUT_NS))
		return false;

	bool is_whole = reading->is_whole && memcpy(buffer, reading->bytes, size);
	free(reading);
	return is_whole;
}
