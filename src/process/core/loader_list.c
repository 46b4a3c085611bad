#include "process/core/loader_list.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>

#include "process/core/elf_head.h"

#define MAX_LIBRARIES 8192
#define MAX_DYNAMIC_ENTRIES 1024

struct listing {
	struct core_file *core;
	const char *directory; /* in which relative paths start; may be empty */
	uint64_t page_bytes;
	bool lacks_memory;
};

/* Empty unless all of it is there. */
static void read_path(const struct core_file *core, uint64_t address, char path[PATH_MAX])
{
	for (size_t i = 0; i < PATH_MAX && core_file_read(core, address + i, &path[i], 1); i++) {
		if (!path[i])
			return;
	}
	*path = '\0';
}

static const char *keep_path(struct listing *listing, const char *path)
{
	const char *directory = *path == '/' ? "" : listing->directory;
	char *kept;

	if (asprintf(&kept, "%s%s%s", directory, *path == '/' ? "" : "/", path) < 0)
		return NULL;
	if (vector_push(&listing->core->found_paths, kept))
		return kept;
	free(kept);
	return NULL;
}

/* Adds the mappings of the file whose head is at `start`. Gives its dynamic section, or 0. */
static uint64_t add_file(struct listing *listing, uint64_t start, const char *path)
{
	const uint64_t page = listing->page_bytes;
	const char *kept = NULL;
	uint64_t bias = 0;
	uint64_t dynamic = 0;
	struct elf_head head;
	Elf64_Phdr segment;

	if (!*path || core_file_mapping(listing->core, start) ||
	    !core_file_read(listing->core, start, &head, sizeof(head)))
		return 0;
	for (size_t i = 0; elf_head_segment(&head, i, &segment); i++) {
		dynamic = segment.p_type == PT_DYNAMIC ? segment.p_vaddr : dynamic;
		if (segment.p_type != PT_LOAD || !segment.p_filesz)
			continue;
		if (!kept) {
			bias = start - segment.p_vaddr + segment.p_offset;
			kept = keep_path(listing, path);
		}

		uint64_t address = bias + segment.p_vaddr;
		struct core_mapping mapping = { address - address % page,
						roundup(address + segment.p_filesz, page),
						segment.p_offset - address % page, kept };
		listing->lacks_memory |= !kept || (mapping.start < mapping.end &&
						   !vector_push(&listing->core->mappings, mapping));
	}
	vector_sort(&listing->core->mappings, compare_words);
	return dynamic ? bias + dynamic : 0;
}

/* The address of the loader's first entry, or 0. */
static uint64_t find_list(const struct core_file *core, uint64_t dynamic)
{
	Elf64_Dyn entry = { .d_tag = DT_NEEDED };
	struct r_debug debug;

	for (size_t i = 0; entry.d_tag != DT_DEBUG; i++) {
		if (i == MAX_DYNAMIC_ENTRIES || entry.d_tag == DT_NULL ||
		    !core_file_read(core, dynamic + i * sizeof(entry), &entry, sizeof(entry)))
			return 0;
	}
	return core_file_read(core, entry.d_un.d_ptr, &debug, sizeof(debug)) ? (uint64_t)debug.r_map
									     : 0;
}

/* The rest of the first word, after `skipped` bytes, that begins so; or NULL. */
static const char *find_word(const word_block *words, size_t skipped, const char *prefix)
{
	for (size_t at = skipped; at < words->count; at += strlen(words->items + at) + 1) {
		if (starts_with(words->items + at, prefix))
			return words->items + at + strlen(prefix);
	}
	return NULL;
}

/* If a script was executed, its path is a later argument, and the first is its interpreter's. */
static const char *program_path(const word_block *arguments, const char *executed)
{
	const char *rest = arguments->count && !equals(arguments->items, executed)
				   ? find_word(arguments, strlen(arguments->items) + 1, executed)
				   : NULL;

	return rest && !*rest ? arguments->items : executed;
}

bool core_list_loaded_files(struct core_file *core, const struct process_remains *remains)
{
	struct listing listing = { core, find_word(&remains->environment, 0, "PWD=") ?: "",
				   .page_bytes =
					   core_file_auxiliary(core, AT_PAGESZ) ?: PAGE_BYTES };
	uint64_t headers = core_file_auxiliary(core, AT_PHDR);
	struct link_map entry;
	char path[PATH_MAX];

	read_path(core, core_file_auxiliary(core, AT_EXECFN), path);

	uint64_t next = find_list(core, add_file(&listing, headers - headers % PAGE_BYTES,
						 program_path(&remains->arguments, path)));
	for (size_t i = 0; i < MAX_LIBRARIES && core_file_read(core, next, &entry, sizeof(entry));
	     i++, next = (uint64_t)entry.l_next) {
		read_path(core, (uint64_t)entry.l_name, path);
		/* The vDSO has a name, but no path. */
		if (strchr(path, '/'))
			add_file(&listing, entry.l_addr, path);
	}
	return !listing.lacks_memory;
}
