#include "profile/naming.h"

#include "native/symbols/cython_name.h"
#include "profile/frames.h"
#include "profile/transfer.h"
#include "stack/plumbing.h"

/* Indexed by the old ids. */
struct renamer {
	struct naming *naming;
	struct transfer transfer;
	/* For a location in an evaluator that has gained inlined calls: that of the evaluator
	 * alone, and that of the calls alone. */
	struct halves {
		uint32_t outer;
		uint32_t inner;
	} * halves;
	VECTOR(uint32_t) stack;
};

static const struct file_access no_target = { .root_fd = -1 };

static const char *stored_name(const struct profile *profile,
			       const struct profile_location *location)
{
	return location->line_count
		       ? profile_string(profile,
					profile_function(profile, location->lines->function)->name)
		       : "";
}

/* What has lines may have been shaped since, and naming it again would undo that. A stub is named
 * by its code, which a debug file lacks. */
static bool can_gain(const struct profile *profile, const struct profile_location *location)
{
	if (!location->line_count)
		return true;

	const struct profile_function *function =
		profile_function(profile, location->lines->function);
	return location->line_count == 1 && !location->lines->line && !function->file &&
	       !function->start_line && !ends_with(stored_name(profile, location), "@plt");
}

/* A debug file keeps its segments' addresses, but not their places in the file. So a process's
 * mapping fits only if it is as large as all of the code. */
static bool place_by_size(struct code_extent code, const struct profile_mapping *mapping,
			  uint64_t *address)
{
	for (uint64_t page = 4 << 10; page <= 64 << 10; page *= 4) {
		uint64_t start = code.start - code.start % page;

		if (mapping->start % page == 0 &&
		    mapping->limit - mapping->start == roundup(code.limit, page) - start) {
			*address += start - mapping->start;
			return true;
		}
	}
	return false;
}

/* Puts an address into the file's own terms. stacktap stores it so, and others as it was run. */
static bool place(const struct found_build *build, const struct profile_mapping *mapping,
		  uint64_t *address)
{
	struct code_extent code = image_code_extent(build->described);
	GElf_Ehdr header;

	if (*address < mapping->start || *address >= mapping->limit)
		return false;
	if (mapping->start == code.start && mapping->limit == code.limit)
		return true;
	if (build->runnable)
		return image_address_of_code(build->runnable,
					     *address - mapping->start + mapping->file_offset, 1,
					     address);
	if (gelf_getehdr(image_elf(build->described), &header) && header.e_type == ET_EXEC)
		return *address >= code.start && *address < code.limit;
	return place_by_size(code, mapping, address);
}

/* A symbol without a size ends at the next function in the unwind tables, which a debug file lacks.
 * LIBRARY+0xSTART has kept what they said. */
static bool reaches_too_far(const struct found_build *build, const char *stored, uint64_t address)
{
	struct native_name names[MAX_INLINE_DEPTH];
	uint64_t start = name_ends_in_offset(stored) ? strtoull(strrchr(stored, '+'), NULL, 16) : 0;

	if (!start || start >= address || build->runnable == build->described ||
	    symbols_lookup(build->symbols, &no_target, address, names) != 1 || names->file)
		return false;

	AUTO_FREE char *symbol = strdup(names->system_name ?: names->name);
	return !symbol || (symbols_lookup(build->symbols, &no_target, start - 1, names) == 1 &&
			   equals(symbol, names->system_name ?: names->name));
}

/* The location with these frames in place of its own. */
static uint32_t store(struct transfer *transfer, const struct profile_location *old,
		      const struct native_name *names, size_t count)
{
	struct profile *to = transfer->to;
	AUTO_FREE struct profile_location *location =
		profile_scratch(to, sizeof(*old) + count * sizeof(old->lines[0]), 1);

	if (!location)
		return 0;
	*location = *old;
	location->mapping = transfer_mapping(transfer, old->mapping);
	location->line_count = (uint32_t)count;
	for (size_t i = 0; i < count; i++) {
		struct profile_function function = { .start_line = names[i].start_line };

		function.name = profile_intern_string(to, names[i].name);
		function.system_name = profile_intern_string(to, names[i].system_name ?: "");
		function.file = profile_intern_string(to, names[i].file ?: "");
		location->lines[i] = (struct profile_line){ profile_intern_function(to, &function),
							    names[i].line, names[i].column };
	}
	return profile_intern_location(to, location);
}

static struct wanted_build *note_wish(struct naming *naming, const char *build_id, const char *path)
{
	struct wanted_build *wanted =
		table_ensure(&naming->wanted, build_id, strlen(build_id), sizeof(*wanted));

	return wanted && (wanted->path || (wanted->path = strdup(path))) ? wanted : NULL;
}

/* A caller's address is already inside its call, as pprof's format asks. */
static struct error *rename_location(struct renamer *renamer, uint32_t id)
{
	struct transfer *transfer = &renamer->transfer;
	const struct profile *from = transfer->from;
	const struct profile_location *old = profile_location(from, id);
	const struct profile_mapping *mapping =
		old->mapping ? profile_mapping(from, old->mapping) : NULL;

	if (!mapping || !mapping->build_id || !old->address || !can_gain(from, old))
		return NULL;

	const char *build_id = profile_string(from, mapping->build_id);
	const char *stored = stored_name(from, old);
	const struct found_build *build = debug_folders_find(&renamer->naming->folders, build_id);
	struct wanted_build *wanted =
		note_wish(renamer->naming, build_id, profile_string(from, mapping->file));
	uint64_t address = old->address;
	if (!wanted)
		return error_oom();
	wanted->lacks_names |= !*stored || name_ends_in_offset(stored);
	if (!build)
		return NULL;
	/* A frame that has any name has been given all that a stripped file can tell. */
	if (*stored && symbols_detail(build->symbols, &no_target) == SYMBOLS_EXPORTS)
		return NULL;
	wanted->is_found = true;
	if (!place(build, mapping, &address)) {
		wanted->is_misfit = true;
		return NULL;
	}
	if (reaches_too_far(build, stored, address))
		return NULL;

	struct native_name names[MAX_INLINE_DEPTH];
	size_t count = symbols_lookup(build->symbols, &no_target, address, names);
	if (count)
		transfer->locations[id] = store(transfer, old, names, count);
	if (count > 1 && (old->is_in_evaluator || plumbing_is_evaluator(names[count - 1].name)))
		renamer->halves[id] = (struct halves){ store(transfer, old, names + count - 1, 1),
						       store(transfer, old, names, count - 1) };
	return profile_check(transfer->to);
}

static bool is_managed(const struct profile *profile, uint32_t location)
{
	uint32_t mapping = profile_location(profile, location)->mapping;

	return mapping && equals(profile_string(profile, profile_mapping(profile, mapping)->file),
				 MAPPING_PYTHON);
}

/* As in a recording, Cython's wrapper gives way to the body that it calls. These are new ids, and 0
 * is for a caller of which nothing remains. */
static uint32_t without_wrapper(struct profile *profile, uint32_t caller_id, uint32_t callee_id)
{
	const struct profile_location *caller = profile_location(profile, caller_id);
	const struct profile_location *callee = profile_location(profile, callee_id);

	if (!caller->line_count || !callee->line_count || caller->mapping != callee->mapping)
		return caller_id;

	const struct profile_function *wrapper = profile_function(profile, caller->lines->function);
	const struct profile_function *body =
		profile_function(profile, callee->lines[callee->line_count - 1].function);
	if (wrapper->name != body->name ||
	    !cython_passes_on(profile_string(profile, wrapper->system_name),
			      profile_string(profile, body->system_name)))
		return caller_id;

	size_t size = (caller->line_count - 1) * sizeof(caller->lines[0]);
	AUTO_FREE struct profile_location *rest =
		size ? profile_scratch(profile, sizeof(*rest) + size, 1) : NULL;
	if (!rest)
		return 0;
	*rest = *caller;
	rest->line_count--;
	memcpy(rest->lines, caller->lines + 1, size);
	return profile_intern_location(profile, rest);
}

static size_t drop_wrappers(struct profile *profile, uint32_t *stack, size_t depth)
{
	size_t kept = MIN(depth, 1);

	for (size_t i = 1; i < depth; i++) {
		stack[kept] = without_wrapper(profile, stack[i], stack[kept - 1]);
		kept += stack[kept] != 0;
	}
	return kept;
}

/* As in a recording, what is inlined into an evaluator was called by the managed frames in it. */
static struct error *rename_stack(struct renamer *renamer, uint32_t id)
{
	struct transfer *transfer = &renamer->transfer;
	size_t depth, run = 0;
	const uint32_t *old = profile_stack(transfer->from, id, &depth);

	if (!vector_reserve(&renamer->stack, 2 * depth + 1))
		return error_oom();

	uint32_t *stack = renamer->stack.items;
	size_t count = 0;
	for (size_t i = 0; i < depth; i++) {
		struct halves halves = renamer->halves[old[i]];

		if (run && halves.inner) {
			memmove(stack + count - run + 1, stack + count - run, run * sizeof(*stack));
			stack[count++ - run] = halves.inner;
			stack[count++] = halves.outer;
		} else {
			stack[count++] = transfer_location(transfer, old[i]);
		}
		run = is_managed(transfer->from, old[i]) ? run + 1 : 0;
	}
	TRY(profile_check(transfer->to));
	count = drop_wrappers(transfer->to, stack, count);
	transfer->stacks[id] = profile_intern_stack(transfer->to, stack, count);
	return profile_check(transfer->to);
}

static struct error *rename_all(struct renamer *renamer, struct profile *to,
				const struct profile *from)
{
	struct transfer *transfer = &renamer->transfer;

	TRY(transfer_init(transfer, to, from));
	TRY(transfer_header(transfer));
	renamer->halves = calloc(pool_count(&from->locations) + 1, sizeof(*renamer->halves));
	if (!renamer->halves)
		return error_oom();
	for (uint32_t id = 1; id <= pool_count(&from->locations); id++)
		TRY(rename_location(renamer, id));
	table_for_each(struct profile_sample, sample, &from->samples) {
		if (!transfer->stacks[sample->stack])
			TRY(rename_stack(renamer, sample->stack));
		TRY(profile_add_sample(to, transfer->stacks[sample->stack],
				       transfer_labels(transfer, sample->labels), sample->values));
	}
	return NULL;
}

struct error *naming_apply(struct naming *naming, struct profile **profile)
{
	struct renamer renamer = { .naming = naming };
	struct profile *named = profile_new_blank();
	struct error *error = named ? rename_all(&renamer, named, *profile) : error_oom();

	transfer_clear(&renamer.transfer);
	free(renamer.halves);
	vector_free(&renamer.stack);
	profile_free(error ? named : *profile);
	if (!error)
		*profile = named;
	return error;
}

void naming_clear(struct naming *naming)
{
	table_for_each(struct wanted_build, wanted, &naming->wanted)
		free(wanted->path);
	table_clear(&naming->wanted);
	debug_folders_clear(&naming->folders);
}
