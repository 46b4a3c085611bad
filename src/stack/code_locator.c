#include "stack/code_locator.h"

#include "native/permanent_code.h"

struct code_locator code_locator_begin(struct modules *modules, struct processes *processes,
				       const struct process *process)
{
	modules->missed_in = NULL;
	return (struct code_locator){ .modules = modules,
				      .processes = processes,
				      .process = process };
}

bool code_locator_is_stopped(struct code_locator *locator)
{
	if (locator->modules->missed_in && !locator->obstacle.cause)
		locator->obstacle = file_obstacle_of_miss(locator->modules->missed_in);
	return locator->obstacle.cause;
}

static bool is_in_doubt(const struct code_locator *locator, const struct mapping *mapping)
{
	if (!processes_may_have_missed(locator->processes, mapping))
		return false;
	permanent_code_mark(locator->modules,
			    processes_by_space(locator->processes, locator->process->space));
	return !mapping->is_permanent;
}

/* A file that cannot be read still gets its frame, which says where the stack ends. */
static bool enter_mapping(struct code_locator *locator, const struct mapping *mapping)
{
	if (is_in_doubt(locator, mapping)) {
		locator->obstacle.cause = CAUSE_MAPPINGS_LOST;
		return false;
	}
	processes_unpark(locator->processes, locator->process, mapping);
	locator->mapping = mapping;
	locator->module =
		modules_for_mapping(locator->modules, locator->process, mapping, &locator->bias);
	if (!mapping->file)
		return true;
	mapping->file->used_at = processes_files(locator->processes)->use_count + 1;
	mapping->file->origin_time = mapping->file->origin_time ?: locator->process->origin_time;
	if (!locator->module || locator->module->error)
		locator->obstacle = file_obstacle_find(mapping->file, locator->module);
	return locator->module;
}

bool code_locator_locate(struct code_locator *locator, uint64_t pc, struct code_place *place)
{
	const struct mapping *mapping = locator->mapping;

	if (code_locator_is_stopped(locator))
		return false;
	if (!mapping || pc < mapping->start || pc >= mapping->end) {
		mapping = mappings_find(&locator->process->mappings, pc);
		if (!mapping || !enter_mapping(locator, mapping))
			return false;
	}
	*place = (struct code_place){
		.module = locator->module,
		.image = locator->module ? locator->module->image : NULL,
		.cfi = locator->module ? locator->module->cfi : NULL,
		.address = pc - locator->bias,
	};
	return true;
}

enum cause code_locator_end(struct code_locator *locator, enum cause cause, native_frames *frames)
{
	processes_files(locator->processes)->use_count++;
	if (!code_locator_is_stopped(locator))
		return cause;
	if (frames->count)
		frames->items[frames->count - 1].stack_high = 0;
	return locator->obstacle.cause;
}
