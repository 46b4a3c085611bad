#include "stack/site_names.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "stack/plumbing.h"

static const void *store_bytes(struct pool *contents, const void *bytes, size_t size)
{
	uint32_t number = pool_intern(contents, bytes, size);

	return number == POOL_FAILED ? NULL : pool_bytes(contents, number);
}

const struct frame *site_names_store(struct pool *contents, const struct frame *frames,
				     size_t count)
{
	struct frame copies[MAX_INLINE_DEPTH];

	/* Member by member into zeroed memory, since the padding is compared too. */
	memset(copies, 0, count * sizeof(*copies));
	for (size_t i = 0; i < count; i++) {
		const struct frame *frame = &frames[i];
		struct frame *copy = &copies[i];

		copy->kind = frame->kind;
		copy->name = pool_string(contents, frame->name);
		copy->short_name = pool_string(contents, frame->short_name);
		copy->system_name = pool_string(contents, frame->system_name);
		copy->file = pool_string(contents, frame->file);
		copy->module = frame->module;
		copy->address = frame->address;
		copy->line = frame->line;
		copy->column = frame->column;
		copy->start_line = frame->start_line;
		copy->is_inlined = frame->is_inlined;
		copy->is_unnamed = frame->is_unnamed;
		copy->is_in_evaluator = frame->is_in_evaluator;
		copy->has_plumbing_name = frame->has_plumbing_name;
		if (!copy->name || !copy->short_name || !copy->system_name || !copy->file)
			return NULL;
	}
	return store_bytes(contents, copies, count * sizeof(*copies));
}

static void measure_code(const struct image *image, struct frame_module *description)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image_elf(image), i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		if (!description->limit) {
			description->start = segment.p_vaddr;
			description->file_offset = segment.p_offset;
		}
		description->limit = MAX(description->limit, segment.p_vaddr + segment.p_memsz);
	}
}

/* `module` is NULL for a kernel module, of which only the name is known. */
static const struct frame_module *store_module(struct pool *contents, const char *path,
					       const struct module *module)
{
	const struct image *image = module ? module->image : NULL;
	const struct module_traits *traits = module_known_traits(module);
	struct frame_module description;

	memset(&description, 0, sizeof(description));
	description.path = pool_string(contents, path);
	description.build_id = pool_string(contents, image ? image_build_id(image) : "");
	description.is_executable = module && module->file && module->file->is_executable;
	description.roles = traits ? traits->roles : 0;
	if (image)
		measure_code(image, &description);
	if (!description.path || !description.build_id)
		return NULL;
	return store_bytes(contents, &description, sizeof(description));
}

/* The function's start, not the address itself, so that all of its samples add up. */
static void describe_unnamed(const struct site *site, char *text, size_t size)
{
	struct image_symbol function;

	if (!site->module->cfi || !cfi_function_at(site->module->cfi, site->address, &function))
		function.address = site->address;
	snprintf(text, size, "%s+0x%" PRIx64, base_name(site->module->path), function.address);
}

void site_names_for_native(struct sites *sites, struct site *site)
{
	struct native_name names[MAX_INLINE_DEPTH];
	struct frame frames[MAX_INLINE_DEPTH];
	char unnamed[NAME_MAX + 32] = "";
	size_t count = modules_name_address(sites->modules, site->module, site->address, names);

	if (!count && site->module->generated)
		return;
	if (!count)
		names[count++] = (struct native_name){ 0 };

	const struct frame_module *module =
		store_module(&sites->contents, site->module->path, site->module);
	for (size_t i = 0; i < count; i++) {
		const struct native_name *name = &names[count - 1 - i];
		struct frame *frame = &frames[i];

		if (!name->name)
			describe_unnamed(site, unnamed, sizeof(unnamed));
		*frame = frame_named(FRAME_NATIVE, name->name ?: unnamed);
		frame->system_name = name->system_name ?: "";
		frame->file = name->file ?: "";
		frame->module = module;
		frame->address = site->address;
		frame->line = name->line;
		frame->column = name->column;
		frame->start_line = name->start_line;
		frame->is_inlined = i > 0;
		frame->is_unnamed = !name->name;
		frame->is_in_evaluator = site->role == CODE_EVALUATOR;
		frame->has_plumbing_name = plumbing_has_name(frame);
	}
	site->frames = module ? site_names_store(&sites->contents, frames, count) : NULL;
	site->frame_count = (uint8_t)count;
}

static const struct kernel_symbols *kernel_symbols(struct sites *sites)
{
	if (sites->has_tried_kernel_symbols)
		return sites->kernel_symbols;
	sites->has_tried_kernel_symbols = true;

	struct error *error = kernel_symbols_load(KERNEL_SYMBOLS_PATH, &sites->kernel_symbols);
	if (error && !sites->has_warned_of_kernel_symbols) {
		sites->has_warned_of_kernel_symbols = true;
		log_warning(sites->logger, "kernel frames will have no names: %s%s%s", error->cause,
			    error->cure ? "; " : "", error->cure ?: "");
	}
	error_free(error);
	return sites->kernel_symbols;
}

/* The address stays out of the frame: it would give away where the kernel is loaded. */
void site_names_for_kernel(struct sites *sites, struct site *site)
{
	const struct kernel_symbols *symbols = kernel_symbols(sites);
	const char *module = NULL;
	const char *name = symbols ? kernel_symbols_lookup(symbols, site->address, &module) : NULL;
	struct frame frame = frame_named(FRAME_KERNEL, name ?: marker_frame(MARKER_UNKNOWN)->name);

	frame.is_unnamed = !name;
	if (name && module)
		frame.module = store_module(&sites->contents, module, NULL);
	site->frames = site_names_store(&sites->contents, &frame, 1);
	site->frame_count = 1;
}
