#include "runtime/runtimes.h"

#include "runtime/cpython/cpython.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/v8/v8.h"

const struct runtime *const runtimes[RUNTIME_COUNT] = {
	[RUNTIME_CPYTHON] = &cpython_runtime,
	[RUNTIME_V8] = &v8_runtime,
	[RUNTIME_HOTSPOT] = &hotspot_runtime,
};

const struct module_traits *runtimes_examine_module(struct module *module)
{
	if (module->attachment)
		return module->attachment;

	struct module_traits *traits = module->attachment = calloc(1, sizeof(*traits));
	if (!traits || !module->image)
		return traits;
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		traits->builds[id] = runtimes[id]->recognize(module);
		traits->roles |= traits->builds[id] ? MODULE_RUNTIME : 0;
		traits->switches_stacks |= runtimes[id]->switches_stacks &&
					   runtimes[id]->switches_stacks(module->image);
	}
	if (image_find_export(module->image, "__libc_start_main", NULL))
		traits->roles |= MODULE_C_LIBRARY;
	/* Most of a large program's libraries are never looked at again. */
	image_shed_pages(module->image);
	return traits;
}

void runtimes_prepare_module(struct module *module)
{
	const struct module_traits *traits = runtimes_examine_module(module);

	if (traits)
		runtimes_role_at(traits, 0);
	/* A program may have copies of a runtime's variables. */
	if (module->is_executable)
		image_read_exports(module->image);
}

enum code_role runtimes_role_at(const struct module_traits *traits, uint64_t address)
{
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		enum code_role role = traits->builds[id] && runtimes[id]->role_at
					      ? runtimes[id]->role_at(traits->builds[id], address)
					      : CODE_ORDINARY;

		if (role != CODE_ORDINARY)
			return role;
	}
	return CODE_ORDINARY;
}

void runtimes_release_module(struct module *module)
{
	struct module_traits *traits = TAKE(module->attachment);

	for (enum runtime_id id = 0; traits && id < RUNTIME_COUNT; id++) {
		if (traits->builds[id])
			runtimes[id]->free_build(traits->builds[id]);
	}
	free(traits);
}

void runtimes_on_mapped(struct runtime_host *host, struct process *process,
			const struct mapping *mapping)
{
	uint64_t bias;

	if (!process_state(process) || !mapping->file)
		return;

	/* The runtimes count on the traits of every mapped file. */
	struct module *module = modules_for_mapping(host->modules, process, mapping, &bias);
	const struct module_traits *traits = module ? runtimes_examine_module(module) : NULL;
	/* A runtime knows its module by a serial, which a parked file would lose. */
	mapping->file->stays_open |= traits && (traits->roles & MODULE_RUNTIME);
	for_each_runtime(runtime)
		runtime->on_mapped(host, process, mapping);
}

void runtimes_on_started(struct runtime_host *host, struct process *process,
			 const struct process *parent)
{
	const struct process_state *inherited = parent ? process_state(parent) : NULL;
	struct process_state *state = process->attachment = calloc(1, sizeof(*state));

	if (!state)
		return;
	if (inherited) {
		state->settings = inherited->settings;
		state->has_runtime = inherited->has_runtime;
	}
	for_each_runtime_with(on_started, runtime)
		runtime->on_started(host, process, inherited ? parent : NULL);
	if (!inherited) {
		vector_for_each(mapping, &process->mappings)
			runtimes_on_mapped(host, process, mapping);
	} else if (state->has_runtime) {
		/* The fork copied the parent's settings, unless it came before they were made. */
		runtime_host_publish(host, process);
	}
}

void runtimes_on_removing(struct runtime_host *host, struct process *process)
{
	for_each_runtime(runtime)
		runtime->on_removing(host, process);
	free(TAKE(process->attachment));
}

void runtimes_add_code(struct runtime_host *host, struct process *process,
		       const struct code_copy *code)
{
	for_each_runtime_with(add_code, runtime)
		runtime->add_code(host, process, code);
}

static void age_code(void *host, struct process *process)
{
	for_each_runtime_with(age_code, runtime)
		runtime->age_code(host, process);
}

void runtimes_age_code(struct runtime_host *host)
{
	processes_visit(host->processes, age_code, host);
}

struct managed_stack runtimes_find_frames(const struct process *process,
					  const struct sample *sample)
{
	struct managed_stack stack = { 0 };

	for_each_runtime_with(find_frames, runtime) {
		if (runtime->find_frames(process, sample, &stack))
			break;
	}
	return stack;
}

void runtimes_account_for(struct runtime_walk *walk, const struct unruled_frame *frame,
			  struct frame_account *account)
{
	size_t count_before = walk->calls->count;

	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		if ((process_state(walk->process)->walkers >> id & 1) &&
		    runtimes[id]->account_for(walk, frame, account))
			break;
	}
	account->call_count = (uint32_t)(walk->calls->count - count_before);
	walk->depth++;
}
