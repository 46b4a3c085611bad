#include "process/openings.h"

#include <errno.h>
#include <sys/sysmacros.h>

#include "base/clock.h"

#define LOCAL_TIMEOUT_NS (100 * NS_PER_MS)
#define MAX_PENDING 4096
#define MAX_WAITING_PROCESSES 32768
#define MAX_DEVICES 4096

/* Devices have the other lanes. */
#define PROCESS_LANES (1ULL << 63)

struct pending_key {
	uint64_t device;
	uint64_t inode;
	uint64_t file_offset;
	uint64_t process_serial; /* 0 if the opening serves all processes */
	uint64_t start;          /* only for a copy */
};

struct pending {
	struct openings *openings;
	struct ticket *ticket;
	struct mapped_file *stand_in;
	struct mapping_change mapping; /* with the stand-in's path */
	VECTOR(uint64_t) processes;    /* the one that asked is the first */
};

static uint64_t lane_of_process(pid_t pid)
{
	return PROCESS_LANES | (uint64_t)pid;
}

static void note_device(struct openings *openings, dev_t device, const struct opened_file *opened)
{
	if (opened->fd < 0)
		return;
	if (table_count(&openings->devices) == MAX_DEVICES)
		table_clear(&openings->devices);

	bool *is_remote = table_ensure(&openings->devices, &device, sizeof(device), sizeof(bool));
	if (is_remote)
		*is_remote |= opened->is_remote;
}

/* Takes the job. */
static struct backing finish(struct openings *openings, const struct mapping_change *mapping,
			     struct opening *opening, struct root **root)
{
	struct opened_file *opened = &opening->result;

	note_device(openings, mapping->device, opened);
	file_table_adopt_root(openings->files, opened, root);

	struct backing backing = { file_table_adopt(openings->files, mapping, opened, *root),
				   opened->is_generated ? 0 : opened->file_offset };
	mapped_file_close(openings->files->source->file_worker, take_fd(&opened->fd),
			  file_job_terms(mapping->device, opened->is_remote));
	opening->job.discard(&opening->job);
	return backing;
}

static void remove_pending(struct openings *openings, struct pending *pending)
{
	file_table_release(openings->files, pending->stand_in);
	vector_free(&pending->processes);
	table_remove(&openings->pending, pending);
}

/* A job that was waited for has no stand-in, and its waiter goes on with it. */
static void on_done(void *context, struct job *job)
{
	struct pending *pending = context;
	struct openings *openings = pending->openings;
	struct root *root = NULL;

	if (!pending->stand_in)
		return;

	struct backing backing = finish(openings, &pending->mapping, (struct opening *)job, &root);
	for (size_t i = 0; i < pending->processes.count; i++)
		openings->on_opened(openings->context, pending->processes.items[i],
				    pending->stand_in, backing, i ? NULL : root);
	file_table_release(openings->files, backing.file);
	root_release(openings->files, root);
	remove_pending(openings, pending);
}

static void add_process(struct pending *pending, uint64_t process_serial)
{
	size_t count = pending->processes.count;

	if (count < MAX_WAITING_PROCESSES &&
	    (!count || pending->processes.items[count - 1] != process_serial))
		(void)!vector_push(&pending->processes, process_serial);
}

static struct backing give_up(struct openings *openings, const struct mapping_change *mapping,
			      struct root *root, int error)
{
	struct opened_file opened = { .fd = -1, .error = error };

	return (struct backing){ file_table_adopt(openings->files, mapping, &opened, root),
				 mapping->file_offset };
}

static struct backing wait_as_stand_in(struct pending *pending, uint64_t process_serial)
{
	add_process(pending, process_serial);
	return (struct backing){ file_table_share(pending->openings->files, pending->stand_in),
				 pending->mapping.file_offset };
}

/* Gives whether the job is worth waiting for. A device is remote until a file proves otherwise. On
 * a local one, what blocks an opening is its process. `is_remote` is NULL for a new device. */
static bool choose_terms(const struct openings *openings, const struct process_change *change,
			 const bool *is_remote, struct job_terms *terms)
{
	dev_t device = change->mapping.device;

	*terms = file_job_terms(device, is_remote ? *is_remote : major(device) == 0);
	terms->lane = terms->lane ?: lane_of_process(change->pid);
	return !(is_remote && *is_remote) &&
	       !worker_lane_is_taken(openings->files->source->file_worker, terms->lane);
}

/* Processes share only the openings on a server, which they all wait for. Elsewhere, as on btrfs,
 * one inode number can stand for several files. A copy is checked for each process. */
static struct pending_key key_of(const struct mapping_change *mapping, const bool *is_remote,
				 uint64_t process_serial)
{
	bool is_copy = mapping->origin.end;
	bool is_shared = is_remote && *is_remote && !is_copy;

	return (struct pending_key){ mapping->device, mapping->inode, mapping->file_offset,
				     is_shared ? 0 : process_serial, is_copy ? mapping->start : 0 };
}

struct backing openings_start(struct openings *openings, const struct process_change *change,
			      uint64_t process_serial, struct root **root)
{
	struct process_source *source = openings->files->source;
	const struct mapping_change *mapping = &change->mapping;
	const bool *is_remote =
		table_find(&openings->devices, &mapping->device, sizeof(mapping->device));
	struct pending_key key = key_of(mapping, is_remote, process_serial);
	struct pending *pending = table_find(&openings->pending, &key, sizeof(key));
	struct job_terms terms;

	if (pending)
		return wait_as_stand_in(pending, process_serial);

	/* A process whose openings pile up must not keep the others from their local files. */
	bool is_awaited = choose_terms(openings, change, is_remote, &terms);
	if (!is_awaited && table_count(&openings->pending) >= MAX_PENDING)
		return give_up(openings, mapping, *root, ETIMEDOUT);
	pending = table_add(&openings->pending, &key, sizeof(key), sizeof(*pending));
	if (!pending)
		return give_up(openings, mapping, *root, ENOMEM);

	struct opening *opening = source->new_opening(source, change, *root ? (*root)->fd : -1);
	terms.on_done = on_done;
	terms.context = pending;
	pending->openings = openings;
	pending->ticket = opening ? worker_submit(source->file_worker, &opening->job, terms) : NULL;
	if (pending->ticket && is_awaited &&
	    worker_await(source->file_worker, pending->ticket, LOCAL_TIMEOUT_NS)) {
		worker_collect(source->file_worker, pending->ticket);
		remove_pending(openings, pending);
		return finish(openings, mapping, opening, root);
	}

	pending->stand_in =
		pending->ticket ? file_table_add_stand_in(openings->files, mapping) : NULL;
	if (!pending->stand_in) {
		if (pending->ticket)
			worker_cancel(source->file_worker, pending->ticket);
		else if (opening)
			opening->job.discard(&opening->job);
		remove_pending(openings, pending);
		return give_up(openings, mapping, *root, ENOMEM);
	}
	pending->mapping = *mapping;
	pending->mapping.path = pending->stand_in->path;
	return wait_as_stand_in(pending, process_serial);
}

void openings_share(struct openings *openings, const struct mapped_file *stand_in,
		    uint64_t process_serial)
{
	table_for_each(struct pending, pending, &openings->pending) {
		if (pending->stand_in == stand_in)
			add_process(pending, process_serial);
	}
}

bool openings_find_root(struct openings *openings, pid_t pid, pid_t tid, struct root **root)
{
	struct process_source *source = openings->files->source;
	struct process_change change = { CHANGE_MAP, .pid = pid, .tid = tid, .mapping.path = "" };
	struct job_terms terms = { .lane = lane_of_process(pid) };
	struct opening *opening = worker_lane_is_taken(source->file_worker, terms.lane)
					  ? NULL
					  : source->new_opening(source, &change, -1);

	if (!opening ||
	    !worker_run_on_terms(&source->file_worker, &opening->job, terms, LOCAL_TIMEOUT_NS))
		return false;
	file_table_adopt_root(openings->files, &opening->result, root);
	opening->job.discard(&opening->job);
	return true;
}

void openings_clear(struct openings *openings)
{
	table_for_each(struct pending, pending, &openings->pending) {
		worker_cancel(openings->files->source->file_worker, pending->ticket);
		remove_pending(openings, pending);
	}
	table_clear(&openings->devices);
}
