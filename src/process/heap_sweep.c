#include "process/heap_sweep.h"

#include "base/file.h"
#include "process/maps_scan.h"

static bool list_mappings(struct heap_sweep *sweep, pid_t tid)
{
	AUTO_CLOSE int fd = maps_open(tid);
	AUTO_FREE char *text = fd < 0 ? NULL : read_all(fd, MAX_MAPS_BYTES, NULL);
	struct maps_line line;

	for (char *rest = text; rest;) {
		if (maps_parse_line(strsep(&rest, "\n"), &line) && line.is_private &&
		    line.is_writable && !line.mapping.inode &&
		    !vector_push(&sweep->left,
				 ((struct address_range){ line.mapping.start, line.mapping.end })))
			return false;
	}
	return sweep->left.count;
}

bool heap_sweep_restart(struct heap_sweep *sweep, const struct memory *memory)
{
	const struct process_remains *remains = memory->remains;

	sweep->left.count = 0;
	sweep->resident_end = 0;
	return remains ? vector_append(&sweep->left, remains->heap.items, remains->heap.count)
		       : list_mappings(sweep, memory->tid);
}

bool heap_sweep_next(struct heap_sweep *sweep, const struct memory *memory, size_t most,
		     struct address_range *stretch)
{
	if (!sweep->left.count)
		return false;

	struct address_range *range = &sweep->left.items[sweep->left.count - 1];

	if (memory->remains)
		sweep->resident_end = range->end;

	bool is_resident = sweep->resident_end > range->start;
	size_t size = is_resident ? sweep->resident_end - range->start
				  : memory_measure_alike(memory->tid, range->start,
							 range->end - range->start, &is_resident);

	sweep->resident_end = is_resident ? range->start + size : 0;
	if (is_resident)
		size = MIN(size, most);
	*stretch = (struct address_range){ range->start, range->start + (is_resident ? size : 0) };
	range->start += size;
	if (range->start == range->end) {
		sweep->left.count--;
		sweep->resident_end = 0;
	}
	return true;
}

void heap_sweep_clear(struct heap_sweep *sweep)
{
	vector_free(&sweep->left);
}
