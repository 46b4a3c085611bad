#include "collect/source_stored.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "native/image.h"
#include "profile/frames.h"
#include "python/frames/source_check.h"

#define MAX_LOADED_BYTES (256 << 20)
#define CHECK_TIMEOUT_NS (2 * NS_PER_SECOND)

struct stored_file {
	frame_list frames;  /* of Python; only their short names and positions are kept */
	const char *module; /* of its native frames, or NULL */
	const char *build_id;
	bool has_definition; /* a frame names a function, which no other kind of file would fit */
	bool is_loaded;
	struct source_text text;
};

/* A header is in many modules, each built from a text of its own. */
static struct stored_file *file_of(struct stored_sources *sources, const struct frame *frame,
				   bool adds)
{
	char key[2 * PATH_MAX];
	/* Code that numba compiled has the text that the Python frames of its file vouch for. */
	bool is_python = frame_is_managed(frame) || ends_with(frame->file, ".py");
	int size = snprintf(key, sizeof(key), "%s%c%d%s", frame->file, '\0', is_python,
			    frame->module && !is_python ? frame->module->build_id : "");

	if (!source_may_be_shown(frame) || (adds && is_python && !frame_is_managed(frame)))
		return NULL;

	if (!*frame->file || (size_t)size >= sizeof(key) ||
	    (!frame_is_managed(frame) && !frame->module))
		return NULL;
	return adds ? table_ensure(&sources->files, key, (size_t)size, sizeof(struct stored_file))
		    : table_find(&sources->files, key, (size_t)size);
}

/* False without memory. */
static bool note_frame(struct stored_sources *sources, const struct frame *frame)
{
	struct stored_file *file = file_of(sources, frame, true);

	if (!file)
		return true;
	if (frame->module) {
		file->module = pool_string(&sources->strings, frame->module->path);
		file->build_id = pool_string(&sources->strings, frame->module->build_id);
		return file->module && file->build_id;
	}

	struct frame kept = { .short_name = pool_string(&sources->strings, frame->short_name),
			      .line = frame->line,
			      .column = frame->column,
			      .start_line = frame->start_line };
	file->has_definition |=
		*frame->short_name != '<' && !equals(frame->short_name, "__annotate__");
	return kept.short_name && vector_push(&file->frames, kept);
}

struct error *stored_sources_prepare(struct stored_sources *sources, const struct profile *profile,
				     struct identity reader, int64_t started_at)
{
	struct profile_frames frames;
	bool has_memory = true;

	sources->view = (struct source_view){ .identity = reader,
					      .started_at = (uint64_t)MAX(started_at, 0),
					      .keeps_extension = true };
	TRY(profile_frames_init(&frames, profile));
	vector_for_each(frame, &frames.all)
		has_memory = has_memory && note_frame(sources, frame);
	profile_frames_clear(&frames);
	return has_memory ? NULL : error_oom();
}

static bool may_be_source(const struct stored_file *file, const char *path)
{
	static const char native[] =
		".c.h.cc.cpp.cxx.hh.hpp.hxx.inl.tcc.rs.go.zig.f.f90.pyx.pxd.pxi.";
	const char *extension = strrchr(base_name(path), '.');
	char word[8];

	if (file->module)
		return *path == '/' && extension &&
		       snprintf(word, sizeof(word), "%s.", extension) < (int)sizeof(word) &&
		       strstr(native, word);
	/* A script may have no extension, and a relative path may lead to any lookalike. */
	return *path != '<' && (*path == '/' || file->has_definition) &&
	       (extension ? equals(extension, ".py") || equals(extension, ".pyw")
			  : file->has_definition);
}

static bool has_same_build(const struct source_view *view, const struct stored_file *file)
{
	int fd = identity_open(&view->identity, view->root_fd, file->module);
	struct image *image = NULL;

	if (fd >= 0)
		error_free(image_open(fd, file->module, &image));

	bool is_same = image && *file->build_id && equals(image_build_id(image), file->build_id);
	image_free(image);
	return is_same;
}

static bool fits(const struct source_view *view, const struct stored_file *file, const char *path)
{
	uint64_t deadline = monotonic_ns() + CHECK_TIMEOUT_NS;

	if (file->module)
		return has_same_build(view, file);
	if (!strchr(base_name(path), '.') && !starts_with(file->text.text, "#!"))
		return false;
	vector_for_each(frame, &file->frames) {
		if (monotonic_ns() > deadline || !source_text_fits_frame(&file->text, frame))
			return false;
	}
	return true;
}

/* Gives why a file that is there has no lines, or NULL. */
static const char *load(struct stored_sources *sources, struct stored_file *file, const char *path)
{
	struct source_view *view = &sources->view;
	AUTO_CLOSE int root = view->root_fd = open("/", O_PATH | O_CLOEXEC);
	AUTO_FREE char *directory = *path == '/' ? NULL : getcwd(NULL, 0);
	char whole[2 * PATH_MAX];
	char *bytes;
	size_t size;

	if (sources->bytes > MAX_LOADED_BYTES)
		return "comes after too much other source";
	snprintf(whole, sizeof(whole), "%s/%s", directory ?: "", path);
	switch (source_file_read(view, whole, file->module, &bytes, &size)) {
	case SOURCE_ABSENT:
		return NULL;
	case SOURCE_CHANGED:
		return view->started_at ? "may have changed since it was recorded or built"
					: "may have changed, as the profile does not tell its time";
	case SOURCE_TOO_COSTLY:
		return "is too large";
	default:
		break;
	}
	sources->bytes += size;
	source_text_adopt(&file->text, bytes, size);
	if (fits(view, file, path))
		return NULL;
	source_text_clear(&file->text);
	return "does not match the recorded code";
}

const char *stored_sources_line(void *context, const struct frame *frame)
{
	struct stored_sources *sources = context;
	struct stored_file *file = frame->line ? file_of(sources, frame, false) : NULL;

	if (!file)
		return NULL;

	const char *problem = !file->is_loaded && may_be_source(file, frame->file)
				      ? load(sources, file, frame->file)
				      : NULL;
	if (problem && !sources->has_warned)
		log_warning(sources->logger,
			    "no source lines are shown of a file that %s, such as %s", problem,
			    frame->file);
	sources->has_warned |= problem != NULL;
	file->is_loaded = true;
	return source_text_line(&file->text, frame->line);
}

void stored_sources_clear(struct stored_sources *sources)
{
	table_for_each(struct stored_file, file, &sources->files) {
		vector_free(&file->frames);
		source_text_clear(&file->text);
	}
	table_clear(&sources->files);
	pool_clear(&sources->strings);
}
