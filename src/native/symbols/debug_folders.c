#include "native/symbols/debug_folders.h"

#include <fts.h>
#include <stdio.h>

#include "base/file.h"
#include "native/symbols/dwarf_file.h"

#define MAX_LISTED_FILES 200000
#define BY_ID_FOLDER ".build-id"

enum worth {
	WORTH_NOTHING,
	WORTH_EXPORTS,
	WORTH_NAMES,
	WORTH_LINES,
};

struct build {
	char *described_path;
	char *runnable_path;
	enum worth worth; /* of the first of those */
	bool is_settled;
	struct found_build found;
};

static struct image *open_image(const char *path)
{
	struct image *image = NULL;
	int fd = path ? open_regular(path) : -1;

	if (fd >= 0)
		error_free(image_open(fd, path, &image));
	return image;
}

static enum worth worth_of(const struct image *image)
{
	if (has_dwarf(image))
		return WORTH_LINES;
	return image_section(image, ".symtab", NULL) ? WORTH_NAMES : WORTH_EXPORTS;
}

static bool has_code(const struct image *image)
{
	GElf_Shdr text;

	return image_section(image, ".text", &text) && text.sh_type != SHT_NOBITS;
}

static struct build *build_of(struct debug_folders *folders, const char *id)
{
	return table_ensure(&folders->builds, id, strlen(id), sizeof(struct build));
}

static void note_file(struct debug_folders *folders, const char *path)
{
	struct image *image = open_image(path);
	struct build *build =
		image && *image_build_id(image) ? build_of(folders, image_build_id(image)) : NULL;

	if (build && worth_of(image) > build->worth) {
		free(build->described_path);
		build->described_path = strdup(path);
		build->worth = worth_of(image);
	}
	if (build && !build->runnable_path && has_code(image))
		build->runnable_path = strdup(path);
	image_free(image);
}

/* Links to files are followed, and links to folders are not. */
static void list_files(struct debug_folders *folders)
{
	FTS *tree = fts_open((char *const *)folders->search.directories,
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	size_t count = 0;

	folders->is_listed = true;
	if (!tree)
		return;
	for (FTSENT *entry; !folders->is_cut && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_D && entry->fts_level > 0 &&
		    equals(entry->fts_name, BY_ID_FOLDER))
			fts_set(tree, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			note_file(folders, entry->fts_path);
		folders->is_cut = ++count == MAX_LISTED_FILES;
	}
	fts_close(tree);
}

static void look_by_id(struct debug_folders *folders, const char *id)
{
	static const char *const endings[] = { ".debug", "" };

	for (const char *const *folder = folders->search.directories; *folder; folder++) {
		for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
			char path[PATH_MAX];

			if (snprintf(path, sizeof(path), "%s/" BY_ID_FOLDER "/%.2s/%s%s", *folder,
				     id, id + 2, endings[i]) < PATH_MAX)
				note_file(folders, path);
		}
	}
}

/* A file may have been replaced since it was listed. */
static struct image *open_build(const char *path, const char *id)
{
	struct image *image = open_image(path);

	if (image && !equals(image_build_id(image), id))
		image_free(TAKE(image));
	return image;
}

static void settle(struct debug_folders *folders, struct build *build, const char *id)
{
	struct found_build *found = &build->found;

	build->is_settled = true;
	look_by_id(folders, id);
	if (!folders->is_listed)
		list_files(folders);
	found->described = open_build(build->described_path, id);
	if (!found->described)
		return;
	found->symbols = symbols_new(found->described, &folders->search);
	found->runnable = has_code(found->described) ? found->described
						     : open_build(build->runnable_path, id);
}

const struct found_build *debug_folders_find(struct debug_folders *folders, const char *build_id)
{
	size_t length = strlen(build_id);
	/* The id comes from a profile, and becomes part of a path. */
	struct build *build = length > 2 && length == strspn(build_id, "0123456789abcdef")
				      ? build_of(folders, build_id)
				      : NULL;

	if (build && !build->is_settled)
		settle(folders, build, build_id);
	return build && build->found.symbols ? &build->found : NULL;
}

void debug_folders_clear(struct debug_folders *folders)
{
	table_for_each(struct build, build, &folders->builds) {
		symbols_free(build->found.symbols);
		if (build->found.runnable != build->found.described)
			image_free(build->found.runnable);
		image_free(build->found.described);
		free(build->described_path);
		free(build->runnable_path);
	}
	table_clear(&folders->builds);
}
