#include "native/permanent_code.h"

#include "base/pool.h"

static const struct image *image_of(struct modules *modules, const struct process *process,
				    const struct mapping *mapping)
{
	uint64_t bias;
	const struct module *module =
		mapping->file ? modules_for_mapping(modules, process, mapping, &bias) : NULL;

	return module ? module->image : NULL;
}

static const char *name_of(const struct image *image)
{
	return image_next_dynamic_string(image, DT_SONAME, &(int){ 0 })
		       ?: base_name(image_path(image));
}

static void mark(struct process *process, const struct mapped_file *file, const struct image *image,
		 struct pool *needed)
{
	const char *name;

	vector_for_each(mapping, &process->mappings)
		mapping->is_permanent |= mapping->file == file;
	for (int position = 0; (name = image_next_dynamic_string(image, DT_NEEDED, &position));)
		(void)!pool_string(needed, name);
}

struct library {
	const struct mapping *mapping;
	const struct image *image;
	bool is_ambiguous; /* another file of that name was loaded too */
};

static void add_library(struct table *libraries, const struct mapping *mapping,
			const struct image *image)
{
	const char *name = name_of(image);
	struct library *library = table_ensure(libraries, name, strlen(name), sizeof(*library));

	if (library && library->mapping)
		library->is_ambiguous |= library->mapping->file != mapping->file;
	else if (library)
		*library = (struct library){ mapping, image, false };
}

void permanent_code_mark(struct modules *modules, struct process *process)
{
	struct table libraries = { 0 };
	struct pool needed = { 0 };

	if (process->knows_permanent)
		return;
	process->knows_permanent = true;
	vector_for_each(mapping, &process->mappings)
		mapping->is_permanent = mapping->is_vdso;
	vector_for_each(mapping, &process->mappings) {
		const struct image *image = image_of(modules, process, mapping);

		if (image && mapping->file->is_executable && !pool_count(&needed))
			mark(process, mapping->file, image, &needed);
		else if (image)
			add_library(&libraries, mapping, image);
	}
	for (uint32_t i = 0; i < pool_count(&needed); i++) {
		const char *name = pool_bytes(&needed, i);
		const struct library *library = table_find(&libraries, name, strlen(name));

		if (library && !library->is_ambiguous)
			mark(process, library->mapping->file, library->image, &needed);
	}
	table_clear(&libraries);
	pool_clear(&needed);
}
