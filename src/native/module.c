#include "native/module.h"

#include <fcntl.h>

#include "process/procfs.h"

#define VDSO_PATH "[vdso]"

struct generated_code {
	const struct process *process;
	struct process_status status; /* zeroed if the process had gone */
	uint64_t started_at;
	struct perf_map *names;
};

static struct module *new_module(struct modules *modules, const char *path)
{
	struct module *module = calloc(1, sizeof(*module));

	if (!module)
		return NULL;
	module->serial = ++modules->last_serial;
	module->path = path;
	module->search = *modules->search;
	return module;
}

static void note_damage(struct modules *modules, struct module *module, const char *cause)
{
	if (module->is_damaged)
		return;
	module->is_damaged = true;
	__atomic_add_fetch(&modules->damaged_count, 1, __ATOMIC_RELAXED);
	log_detail(modules->search->logger, "%s: %s", module->path, cause);
}

/* Consumes `error`, the result of opening `module->image`. */
static void finish_opening(struct modules *modules, struct module *module, struct error *error)
{
	if (error) {
		note_damage(modules, module, error->cause);
		error_free(error);
		return;
	}
	module->cfi = cfi_new(module->image);
	if (!module->cfi)
		image_free(TAKE(module->image));
}

static struct module *for_file(struct modules *modules, struct mapped_file *file)
{
	if (file->attachment)
		return file->attachment;

	struct module *module = file->attachment = new_module(modules, file->path);
	if (!module)
		return NULL;
	module->file = file;
	module->search.user = file->user;
	if (file->fd >= 0)
		finish_opening(modules, module,
			       image_open(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->path,
					  &module->image));
	return module;
}

static struct module *for_vdso(struct modules *modules)
{
	const struct process_source *source = modules->source;

	if (modules->vdso)
		return modules->vdso;

	struct module *module = modules->vdso = new_module(modules, VDSO_PATH);
	if (module && source->vdso)
		finish_opening(modules, module,
			       image_from_memory(source->vdso, source->vdso_size, VDSO_PATH,
						 &module->image));
	return module;
}

static struct perf_map *names_of(struct generated_code *code)
{
	if (!code->names && code->status.own_pid && code->process->root)
		code->names = perf_map_open(code->process->root->fd, code->status.own_pid,
					    code->status.user, code->started_at);
	return code->names;
}

static struct module *for_generated_code(struct modules *modules, const struct process *process)
{
	struct module **entry = table_ensure(&modules->generated, &process->space,
					     sizeof(process->space), sizeof(void *));

	if (!entry || *entry)
		return entry ? *entry : NULL;

	AUTO_FREE struct generated_code *code = calloc(1, sizeof(*code));
	*entry = code ? new_module(modules, GENERATED_PATH) : NULL;
	if (!*entry)
		return NULL;
	code->process = process;
	/* Opened now, since some runtimes remove the file as they end. */
	if (!process->ended_at && procfs_start_time(process->pid, &code->started_at) &&
	    procfs_status(process->pid, &code->status))
		names_of(code);
	(*entry)->generated = TAKE(code);
	return *entry;
}

struct module *modules_for_mapping(struct modules *modules, const struct process *process,
				   const struct mapping *mapping, uint64_t *bias)
{
	uint64_t address = mapping->file_offset;

	*bias = 0;
	if (!mapping->file && !mapping->is_vdso)
		return for_generated_code(modules, process);

	struct module *module =
		mapping->file ? for_file(modules, mapping->file) : for_vdso(modules);
	/* A JIT compiler may keep its code in a file, which then is not ELF; or part of an ELF file
	 * may be run that was not linked as code. */
	bool is_foreign = module && mapping->file && mapping->file->fd >= 0 && !module->image;
	if (is_foreign || (module && module->image &&
			   !image_address_of_code(module->image, mapping->file_offset, &address)))
		return for_generated_code(modules, process);
	*bias = mapping->start - address;
	return module;
}

static size_t name_generated_code(struct generated_code *code, uint64_t address,
				  struct native_name *name)
{
	struct perf_map *names = names_of(code);

	*name = (struct native_name){ .name = names ? perf_map_lookup(names, address) : NULL };
	return name->name ? 1 : 0;
}

size_t modules_name_address(struct modules *modules, struct module *module, uint64_t address,
			    struct native_name names[MAX_INLINE_DEPTH])
{
	const struct mapped_file *file = module->file;

	if (module->generated)
		return name_generated_code(module->generated, address, names);
	if (!module->image)
		return 0;
	if (file && !mapped_file_is_intact(file)) {
		note_damage(modules, module, "it was overwritten while in use");
		return 0;
	}
	if (!module->symbols)
		module->symbols = symbols_new(module->image, &module->search);
	if (!module->symbols)
		return 0;

	size_t count = symbols_lookup(module->symbols, file && file->root ? file->root->fd : -1,
				      address, names);
	if (symbols_damaged(module->symbols))
		note_damage(modules, module, "its symbols or debug information are damaged");
	return count;
}

static void close_module(struct modules *modules, struct module *module)
{
	if (!module)
		return;
	modules->on_closing(modules->context, module);
	if (module->generated)
		perf_map_free(module->generated->names);
	free(module->generated);
	symbols_free(module->symbols);
	cfi_free(module->cfi);
	image_free(module->image);
	free(module);
}

void modules_close_file(struct modules *modules, struct mapped_file *file)
{
	close_module(modules, TAKE(file->attachment));
}

void modules_close_process(struct modules *modules, const struct process *process)
{
	struct module **entry =
		table_find(&modules->generated, &process->space, sizeof(process->space));

	if (!entry)
		return;
	close_module(modules, *entry);
	table_remove(&modules->generated, entry);
}

void modules_clear(struct modules *modules)
{
	close_module(modules, TAKE(modules->vdso));
}
