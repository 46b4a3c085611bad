#include "cli/unnamed_files.h"

#include <stdio.h>

#include "cli/doctor/debug_package.h"
#include "cli/messages.h"
#include "profile/frames.h"
#include "profile/labels.h"

#define MAX_FILES 4096
#define FILES_SHOWN 3
#define LEAST_SHARE 0.1
#define PERF_MAP_CURE "have its compiler write a perf map, /tmp/perf-PID.map"
#define MAX_CURE 512

struct unnamed_file {
	double weight;
	char build_id[BUILD_ID_TEXT_BYTES];
};

static bool is_generated(const char *name)
{
	return equals(name, marker_frame(MARKER_JIT)->name);
}

/* NULL if the stack has none but the kernel's. */
static const struct frame *innermost_user_frame(const struct profile *profile,
						const struct profile_frames *frames, uint32_t stack)
{
	size_t depth;
	const uint32_t *locations = profile_stack(profile, stack, &depth);

	for (size_t i = 0; i < depth; i++) {
		size_t count;
		size_t first = profile_frames_at(frames, locations[i], &count);
		const struct frame *frame = &frames->all.items[first + count - 1];

		if (frame->kind != FRAME_KERNEL &&
		    !equals(frame->name, cause_marker(CAUSE_KERNEL_DEPTH)))
			return frame;
	}
	return NULL;
}

static void count_frame(struct unnamed_files *unnamed, const struct frame *frame, double weight)
{
	/* No debug file is at hand for the vDSO. */
	bool is_in_file = frame->is_unnamed && frame->module && *frame->module->path == '/';

	if (!is_in_file && !is_generated(frame->name))
		return;

	const char *path = is_in_file ? frame->module->path : frame->name;
	struct unnamed_file *file =
		table_count(&unnamed->files) < MAX_FILES
			? table_ensure(&unnamed->files, path, strlen(path), sizeof(*file))
			: table_find(&unnamed->files, path, strlen(path));
	if (!file)
		return;
	if (is_in_file && !*file->build_id)
		snprintf(file->build_id, sizeof(file->build_id), "%s", frame->module->build_id);
	file->weight += weight;
}

struct error *unnamed_files_count(struct unnamed_files *unnamed, const struct profile *profile)
{
	size_t type = profile_count_type(profile);
	struct profile_frames frames;

	TRY(profile_frames_init(&frames, profile));
	table_for_each(struct profile_sample, sample, &profile->samples) {
		const struct frame *frame = innermost_user_frame(profile, &frames, sample->stack);

		/* A name would tell nothing more of a sleeper, and idle threads outnumber the rest.
		 */
		if (equals(label_text(profile, sample->labels, LABEL_STATE), "sleeping")) {
			unnamed->skips_sleep = true;
			continue;
		}
		unnamed->total += (double)sample->values[type];
		if (frame)
			count_frame(unnamed, frame, (double)sample->values[type]);
	}
	profile_frames_clear(&frames);
	return NULL;
}

/* A package is looked up under the root of a process that mapped the file. */
static const char *find_package(struct debug_packages *packages, struct collector *collector,
				const char *path)
{
	table_for_each(struct mapped_file, file,
		       &processes_files(collector_processes(collector))->files) {
		if (!file->root || !file->user || !file->path || !equals(file->path, path))
			continue;
		debug_packages_want(packages, path);
		debug_packages_search(packages, file->root->fd, file->user);
		break;
	}
	return debug_packages_find(packages, path);
}

static void suggest(char cure[MAX_CURE], const struct unnamed_file *file,
		    struct collector *collector, bool can_be_named_later)
{
	struct debug_packages packages = { 0 };
	const char *package =
		*file->build_id ? find_package(&packages, collector, table_key(file)) : NULL;

	if (package)
		snprintf(cure, MAX_CURE, "install %s%s%s", package,
			 *(getenv("DEBUGINFOD_URLS") ?: "")
				 ? ""
				 : ", or set DEBUGINFOD_URLS (after any sudo)",
			 can_be_named_later ? "; convert --debug-dir /usr/lib/debug can name this "
					      "profile afterwards"
					    : "");
	else if (*file->build_id)
		snprintf(cure, MAX_CURE,
			 "use a build with symbols, or give --debug-dir%s the debug file of build "
			 "id %s",
			 can_be_named_later ? ", here or in convert," : "", file->build_id);
	else
		snprintf(cure, MAX_CURE, "use a build with symbols");
	debug_packages_clear(&packages);
}

static int by_weight(const void *left, const void *right)
{
	double first = (*(const struct unnamed_file *const *)left)->weight;
	double second = (*(const struct unnamed_file *const *)right)->weight;

	return (first < second) - (first > second);
}

void unnamed_files_show(const struct unnamed_files *unnamed, struct collector *collector,
			bool can_be_named_later)
{
	VECTOR(const struct unnamed_file *) worst = { 0 };

	table_for_each(const struct unnamed_file, file, &unnamed->files) {
		if (file->weight > LEAST_SHARE * unnamed->total && !vector_push(&worst, file))
			break;
	}
	vector_sort(&worst, by_weight);
	for (size_t i = 0; i < MIN(worst.count, FILES_SHOWN); i++) {
		const struct unnamed_file *file = worst.items[i];
		const char *path = table_key(file);
		char cure[MAX_CURE] = PERF_MAP_CURE;

		if (!is_generated(path))
			suggest(cure, file, collector, can_be_named_later);
		else if (collector_capture(collector)->use_frame_pointers)
			snprintf(cure, MAX_CURE,
				 "for Java or Node use --unwind tables, and "
				 "otherwise " PERF_MAP_CURE);
		say("%7.0f%% %send in %s%s; %s", 100 * file->weight / unnamed->total,
		    unnamed->skips_sleep ? "of those awake " : "",
		    is_generated(path) ? "" : "unnamed code of ", path, cure);
	}
	vector_free(&worst);
}

void unnamed_files_clear(struct unnamed_files *unnamed)
{
	table_clear(&unnamed->files);
}
