#include "process/mapped_code.h"

#include "base/clock.h"

/* A process can map files many times faster than they can be opened, and the samples of all others
 * would be lost meanwhile. So it may have the loop wait for so long at once, and then for a share
 * of the time. One opening counts for little, however slow, so that only a flood gets there. */
#define ALLOWANCE_NS (100 * NS_PER_MS)
#define ALLOWED_SHARE 10
#define MAX_COUNTED_NS (NS_PER_MS / 2)
#define MAX_COUNTED_IN_VAIN_NS (5 * NS_PER_MS)
#define FLOOD_LINGER_NS NS_PER_SECOND

static bool is_being_opened(const struct mapped_file *file)
{
	return file && file->state == FILE_OPENING;
}

static void note_file(struct processes *processes, struct process *process,
		      const struct mapped_file *file)
{
	struct process **entry = is_being_opened(file)
					 ? table_ensure(&processes->by_serial, &process->serial,
							sizeof(process->serial), sizeof(void *))
					 : NULL;

	if (entry)
		*entry = process;
	process->has_slow_files |= is_being_opened(file) || (file && file->is_remote);
}

void mapped_code_inherit(struct processes *processes, struct process *child,
			 const struct process *parent)
{
	mappings_copy(&child->mappings, &parent->mappings, &processes->files);
	if (!parent->has_slow_files)
		return;
	vector_for_each(mapping, &child->mappings) {
		note_file(processes, child, mapping->file);
		if (is_being_opened(mapping->file))
			openings_share(&processes->openings, mapping->file, child->serial);
	}
}

void mapped_code_close_unused(struct processes *processes, const struct process *in_use,
			      size_t keep)
{
	vector_for_each(entry, &processes->ended) {
		if (*entry != in_use && !(*entry)->held_count &&
		    (*entry)->ended_at <= processes->handled_until)
			mappings_clear(&(*entry)->mappings, &processes->files);
	}
	file_table_trim(&processes->files, keep);
}

static bool is_same_remote_code(const struct mapping *known, const struct mapping_change *reported)
{
	const struct mapped_file *file = known->file;

	return file && file->is_remote && file->state == FILE_OPEN && !reported->origin.end &&
	       file->device == reported->device && file->inode == reported->inode &&
	       known->start == reported->start && known->file_offset == reported->file_offset;
}

static struct backing find_file(struct processes *processes, struct process *process,
				const struct process_change *change)
{
	struct file_table *files = &processes->files;
	struct mapped_file *file = file_table_recall(files, &change->mapping);

	/* A file that was first seen under another root suggests that the process has moved. */
	if (file && (process->root_is_checked || file->root == process->root))
		return (struct backing){ file_table_share(files, file),
					 change->mapping.file_offset };

	/* A scan reports what is known already. Asking a server again would hold up its stacks. */
	const struct mapping *known = mappings_find(&process->mappings, change->mapping.start);
	if (known && change->is_from_scan && !processes_may_have_missed(processes, known) &&
	    is_same_remote_code(known, &change->mapping))
		return (struct backing){ file_table_share(files, known->file), known->file_offset };
	if (file_table_is_full(files))
		mapped_code_close_unused(processes, process, 0);

	struct backing backing =
		openings_start(&processes->openings, change, process->serial, &process->root);
	process->root_is_checked |= !is_being_opened(backing.file);
	note_file(processes, process, backing.file);
	return backing;
}

/* The names of generated code, and source files, are looked for under the root. */
static void check_root(struct processes *processes, struct process *process, pid_t tid)
{
	if (!process->root_is_checked && !process->ended_at)
		process->root_is_checked =
			openings_find_root(&processes->openings, process->pid, tid, &process->root);
}

static void announce(struct processes *processes, struct process *process,
		     const struct mapping *mapping)
{
	if (mapping && mapping->file && process->space)
		processes->observer.on_file_mapped(processes->observer.context, process, mapping);
}

/* Takes a reference for the mapping. A stand-in may have been split by later mappings. */
static void replace_file(struct processes *processes, struct mapping *mapping,
			 struct backing backing, uint64_t first_offset)
{
	struct mapped_file *old = mapping->file;

	mapping->file = file_table_share(&processes->files, backing.file);
	mapping->file_offset += backing.file_offset - first_offset;
	mapping->is_copy &= backing.file != NULL;
	if (backing.file && old->is_executable)
		backing.file->is_executable = true;
	file_table_release(&processes->files, old);
}

void mapped_code_on_opened(void *context, uint64_t serial, const struct mapped_file *stand_in,
			   struct backing backing, struct root *root)
{
	struct processes *processes = context;
	struct process **entry = table_find(&processes->by_serial, &serial, sizeof(serial));
	struct process *process = entry ? *entry : NULL;

	if (!process)
		return;
	if (root) {
		root_share(root);
		root_release(&processes->files, process->root);
		process->root = root;
		process->root_is_checked = true;
	}
	check_root(processes, process, process->pid);
	vector_for_each(mapping, &process->mappings) {
		if (mapping->file != stand_in)
			continue;
		replace_file(processes, mapping, backing, stand_in->first_offset);
		announce(processes, process, mapping);
	}
}

static struct mapping_change describe(const struct mapping *mapping)
{
	return (struct mapping_change){ mapping->start,       mapping->end,
					mapping->file_offset, mapping->file->device,
					mapping->file->inode, .path = mapping->file->path };
}

/* Programs move their code to huge pages by mapping memory over it. */
static struct process_change with_origin(const struct process *process,
					 const struct process_change *change)
{
	const struct mapping *under = mappings_find(&process->mappings, change->mapping.start);
	struct process_change completed = *change;

	if (mapping_is_anonymous(&change->mapping) && under && under->file) {
		struct mapping_change origin = describe(under);

		mapping_set_origin(&completed.mapping, &origin);
	}
	return completed;
}

/* A scan makes up for what was skipped. During a flood it leaves out the files without a name,
 * which are mostly gone before they could be opened. */
static bool must_skip(const struct processes *processes, const struct process *process,
		      const struct process_change *change)
{
	bool is_of_flood = change->is_from_scan
				   ? change->time < process->floods_until &&
					     ends_with(change->mapping.path, DELETED_SUFFIX)
				   : process->allowance_whole_at >=
					     change->time + ALLOWANCE_NS * ALLOWED_SHARE;

	return change->mapping.inode && is_of_flood &&
	       !file_table_recall(&processes->files, &change->mapping);
}

/* A flood is dated now, not by its reports. After a stall those are old and the later ones lost,
 * and the scan that follows would stall the loop again. */
static void skip(struct processes *processes, struct process *process,
		 const struct process_change *change)
{
	if (!change->is_from_scan)
		process->floods_until = processes->source->now(processes->source) + FLOOD_LINGER_NS;
	processes_request_scan(processes, process);
}

static struct backing find_on_allowance(struct processes *processes, struct process *process,
					const struct process_change *change)
{
	uint64_t started_at = processes->source->now(processes->source);
	struct backing backing = find_file(processes, process, change);
	uint64_t waited_ns = processes->source->now(processes->source) - started_at;
	bool is_in_vain = !backing.file || backing.file->state == FILE_UNREADABLE;
	uint64_t counted_ns = MIN(waited_ns, is_in_vain ? MAX_COUNTED_IN_VAIN_NS : MAX_COUNTED_NS);

	if (!change->is_from_scan)
		process->allowance_whole_at =
			MAX(process->allowance_whole_at, change->time) + counted_ns * ALLOWED_SHARE;
	return backing;
}

void mapped_code_apply(struct processes *processes, struct process *process,
		       const struct process_change *reported)
{
	struct process_change change = with_origin(process, reported);
	struct backing backing = { 0 };
	bool is_skipped = must_skip(processes, process, &change);

	if (is_skipped)
		skip(processes, process, &change);
	else if (change.mapping.inode)
		backing = find_on_allowance(processes, process, &change);

	struct mapping mapping = {
		.start = change.mapping.start,
		.end = change.mapping.end,
		.file_offset = backing.file_offset,
		.file = backing.file,
		.seen_at = change.time,
		.is_vdso = !change.mapping.inode && !mapping_is_anonymous(&change.mapping),
		.is_skipped = is_skipped,
		.is_copy = backing.file && change.mapping.origin.end,
	};
	if (!mapping.file && !mapping.is_vdso)
		check_root(processes, process, change.tid);
	/* An exec maps the program first. /proc no longer tells once the process is gone. */
	if (mapping.file && !process->space && !process->mappings.count)
		mapping.file->is_executable = true;
	if (process->held_count && mappings_differ_at(&process->mappings, &mapping))
		processes->observer.on_remapping(processes->observer.context, process);
	process->knows_permanent = false;
	mappings_insert(&process->mappings, &processes->files, &mapping);
	announce(processes, process, mappings_find(&process->mappings, mapping.start));
}

void processes_unpark(struct processes *processes, const struct process *process,
		      const struct mapping *mapping)
{
	if (!mapping->file || mapping->file->state != FILE_PARKED)
		return;

	/* The table owns both, and lends them as constants. */
	struct process *own = (struct process *)process;
	struct process_change change = { CHANGE_MAP, mapping->seen_at, process->pid, process->pid,
					 .mapping = describe(mapping) };
	struct backing backing = find_file(processes, own, &change);
	if (!backing.file)
		return;
	replace_file(processes, (struct mapping *)mapping, backing, mapping->file_offset);
	file_table_release(&processes->files, backing.file);
}

void processes_request_scan(struct processes *processes, struct process *process)
{
	process->wants_scan = true;
	processes->wants_scans = true;
}

bool processes_may_have_missed(const struct processes *processes, const struct mapping *mapping)
{
	return mapping->is_skipped || mapping->seen_at < processes->maps_lost_until;
}

struct file_table *processes_files(struct processes *processes)
{
	return &processes->files;
}

size_t processes_opening_count(const struct processes *processes)
{
	return table_count(&processes->openings.pending);
}
