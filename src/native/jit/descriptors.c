#include "native/jit/descriptors.h"

#include <fcntl.h>

#include "base/clock.h"
#include "native/jit/list.h"

#define SEARCH_TIMEOUT_NS (200 * NS_PER_MS)
#define MAX_WAIT_NS NS_PER_SECOND
#define MAX_SEARCHES 3 /* of one file, which may be slow only until it is cached */
#define MAX_TABLE_BYTES (256 << 20)

/* It has an image of its own, so that the symbol table does not stay in memory. */
struct search {
	struct job job;
	int fd;
	uint64_t image_start;
	struct image_symbol found;
};

static bool has_modest_symbols(const struct image *image)
{
	GElf_Shdr entries, names;

	return image_section(image, ".symtab", &entries) && entries.sh_size <= MAX_TABLE_BYTES &&
	       gelf_getshdr(elf_getscn(image_elf(image), entries.sh_link), &names) &&
	       names.sh_size <= MAX_TABLE_BYTES && !(names.sh_flags & SHF_COMPRESSED);
}

static void run_search(struct job *job)
{
	struct search *search = (struct search *)job;
	struct image *image = NULL;

	error_free(image_open_at(take_fd(&search->fd), search->image_start, "", &image));
	if (image && has_modest_symbols(image))
		image_find_symbol(image, JIT_DESCRIPTOR_SYMBOL, &search->found);
	else if (image)
		image_find_export(image, JIT_DESCRIPTOR_SYMBOL, &search->found);
	image_free(image);
}

static void discard_search(struct job *job)
{
	close_if_open(((struct search *)job)->fd);
	free(job);
}

/* False if the full symbol table has yet to be searched. */
static bool search_exports(struct module *module)
{
	struct image_symbol symbol = { 0 };
	bool is_settled = image_find_export(module->image, JIT_DESCRIPTOR_SYMBOL, &symbol) ||
			  !has_modest_symbols(module->image);

	/* No stack passes through most of a process's libraries, and they can be hundreds. */
	image_shed_pages(module->image);
	module->jit_descriptor = symbol.address;
	return is_settled;
}

/* False if it is worth another try. */
static bool search_file(struct module *module)
{
	const struct mapped_file *file = module->file;
	struct worker *worker = module->set->source->file_worker;
	struct job_terms terms = file_job_terms(file->device, file->is_remote);

	if (!file->is_remote && search_exports(module))
		return true;

	struct search *search =
		worker_lane_is_late(worker, terms.lane) ? NULL : malloc(sizeof(*search));
	if (!search)
		return false;
	*search = (struct search){ .job = { run_search, discard_search },
				   .fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0),
				   .image_start = file->image.start };
	if (!worker_run_on_terms(&worker, &search->job, terms, SEARCH_TIMEOUT_NS))
		return false;
	module->jit_descriptor = search->found.address;
	free(search);
	return true;
}

struct jit_descriptors jit_descriptors_find(struct modules *modules, const struct process *process)
{
	struct jit_descriptors found = { 0 };
	uint64_t deadline = monotonic_ns() + MAX_WAIT_NS;

	vector_for_each(mapping, &process->mappings) {
		uint64_t bias;
		struct module *module =
			mapping->file && mapping->file->attachment
				? modules_for_mapping(modules, process, mapping, &bias)
				: NULL;

		if (!module || !module->file || !module->image)
			continue;
		if (module->jit_searches < MAX_SEARCHES && monotonic_ns() < deadline)
			module->jit_searches =
				search_file(module) ? MAX_SEARCHES : module->jit_searches + 1;
		if (!module->jit_descriptor || found.count == MAX_JIT_DESCRIPTORS)
			continue;
		/* No stack need pass through a compiler, and a parked file has no module. */
		mapping->file->stays_open = true;

		uint64_t address = module->jit_descriptor + bias;
		if (!found.count || found.addresses[found.count - 1] != address)
			found.addresses[found.count++] = address;
	}
	return found;
}
