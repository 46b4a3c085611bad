#include "collect/source_loading.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/time_share.h"
#include "collect/source_file.h"
#include "python/frames/cell.h"
#include "python/objects/linecache.h"
#include "runtime/cpython/cpython.h"

#define MAX_LOADED_BYTES (64 << 20)
#define MAX_KEPT_BYTES (32 << 20) /* nothing more is kept once all texts take this much */
#define READ_TIMEOUT_NS NS_PER_SECOND
#define EARLY_TIMEOUT_NS (100 * NS_PER_MS)

/* /proc rounds a start down to its clock tick, and no program has loaded its code that soon. */
#define START_ROUNDING_NS (10 * NS_PER_MS)

/* A target chooses its files and their number. */
static const struct time_share loading_share = { 5 * NS_PER_SECOND, 10 };

struct reading_job {
	struct job job;
	struct source_view view;
	enum source_state state;
	char *bytes;
	size_t size;
	char path[2 * PATH_MAX];
	char built[PATH_MAX]; /* empty for Python */
};

struct memory_job {
	struct job job;
	struct memory memory;
	struct python_runtime runtime;
	uint64_t since;
	char *text;
	char path[PATH_MAX];
};

void source_warn(struct source_lines *sources, enum source_problem problem,
		 const struct owner *owner, const char *path)
{
	static const char *const causes[] = {
		[PROBLEM_CHANGED] = "may have changed since its code was loaded or built",
		[PROBLEM_MISFIT] = "does not match the running code",
		[PROBLEM_AMBIGUOUS] = ("is one text from the first working directory, and another "
				       "from the present one"),
		[PROBLEM_COSTLY] = "is too large or too slow to read",
		[PROBLEM_DISPUTED] = "has had several texts under one name",
	};
	bool is_new = problem && sources->collector && !(sources->warnings >> problem & 1);
	char place[32] = "";

	if (is_new && owner->pid)
		snprintf(place, sizeof(place), " in process %d", owner->pid);
	if (is_new && problem == PROBLEM_ENCODING)
		log_warning(
			collector_logger(sources->collector),
			"this executable cannot convert the encoding of %s%s, so its lines show "
			"bytes in place of characters; save it in UTF-8",
			path, place);
	else if (is_new)
		log_warning(collector_logger(sources->collector),
			    "no source lines are shown of a file that %s, such as %s%s",
			    causes[problem], path, place);
	sources->warnings |= 1U << problem;
}

static uint64_t start_of(const struct owner *owner, const struct source *source)
{
	return (source->started_at ?: owner->started_at) + START_ROUNDING_NS;
}

static void read_file(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;

	job->state = source_file_read(&job->view, job->path, *job->built ? job->built : NULL,
				      &job->bytes, &job->size);
}

static void discard_reading(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;

	close_if_open(job->view.root_fd);
	free(job->bytes);
	free(job);
}

static enum source_state read_text(struct source_lines *sources, struct owner *owner,
				   struct source *source, size_t index, uint64_t timeout_ns)
{
	const char *path = source_path(source);
	const char *directory = *path == '/' ? (index ? NULL : "") : owner->directories[index];

	if (!directory || !owner->root)
		return SOURCE_ABSENT;

	struct reading_job *job = owner->is_blocked ? NULL : calloc(1, sizeof(*job));
	if (!job)
		return SOURCE_TOO_COSTLY;
	job->job = (struct job){ read_file, discard_reading };
	job->view = (struct source_view){ .root_fd = fcntl(owner->root->fd, F_DUPFD_CLOEXEC, 0),
					  .identity = owner->identity,
					  .started_at = start_of(owner, source),
					  .may_be_copy = owner->is_of_core };
	snprintf(job->path, sizeof(job->path), "%s/%s", directory, path);
	if (table_key_size(source) > strlen(path))
		snprintf(job->built, sizeof(job->built), "%s", path + strlen(path) + 1);
	if (!worker_run_on_terms(&sources->worker, &job->job,
				 (struct job_terms){ .is_apart = true }, timeout_ns)) {
		owner->is_blocked = timeout_ns == READ_TIMEOUT_NS;
		return SOURCE_TOO_COSTLY;
	}

	enum source_state state = job->state;
	if (state == SOURCE_READ) {
		struct source_text lines = { 0 };

		source_text_adopt(&lines, TAKE(job->bytes), job->size);
		source->texts[index] = shared_text_adopt(sources, &lines);
	}
	discard_reading(&job->job);
	return state;
}

static bool names_no_file(const char *path)
{
	return *path == '<' || cell_is_of_kernel(path);
}

static void read_files(struct source_lines *sources, struct owner *owner, struct source *source,
		       uint64_t timeout_ns)
{
	for (size_t i = 0; i < DIRECTORY_COUNT && !names_no_file(source_path(source)); i++) {
		enum source_state state = read_text(sources, owner, source, i, timeout_ns);

		/* A file that cannot be judged may be the right one, and another its lookalike. */
		if (state == SOURCE_CHANGED || state == SOURCE_TOO_COSTLY) {
			source->problem =
				state == SOURCE_CHANGED ? PROBLEM_CHANGED : PROBLEM_COSTLY;
			source_unload(sources, source);
			return;
		}
		source->is_from_file |= state == SOURCE_READ;
	}
}

static void read_memory(struct job *base)
{
	struct memory_job *job = (struct memory_job *)base;

	job->text = python_read_cached_source(&job->runtime, &job->memory, job->path, job->since);
}

static void discard_memory_job(struct job *base)
{
	free(((struct memory_job *)base)->text);
	free(base);
}

/* NULL if the process does not have it, or has gone. */
static char *ask_process(struct source_lines *sources, struct process *process, const char *path,
			 uint64_t since)
{
	struct memory_job *job =
		cpython_of(process) && !process->ended_at ? calloc(1, sizeof(*job)) : NULL;

	if (!job)
		return NULL;
	job->job = (struct job){ read_memory, discard_memory_job };
	job->memory = process->memory;
	job->runtime = *cpython_of(process);
	job->since = since;
	snprintf(job->path, sizeof(job->path), "%s", path);
	if (!processes_run_job(sources->processes, process, &job->job))
		return NULL;

	char *text = job->text;
	free(job);
	return text;
}

/* A name can be given to a new text, so memory is searched again once new code has it. */
static void search_memory(struct source_lines *sources, struct owner *owner, struct source *source)
{
	struct process *process = processes_by_space(sources->processes, owner->space);
	bool is_mixed = source_is_mixed(source);
	/* A suspended task's code has no outline, but a kernel names a cell after its text. */
	bool can_be_checked =
		table_count(&source->outlines) || cell_is_of_kernel(source_path(source));

	if (!process || !sources->collector || !can_be_checked || (is_mixed && !owner->command) ||
	    sources->bytes > MAX_KEPT_BYTES ||
	    (source->asked_at &&
	     (is_mixed || !source->kept || source->asked_at > source->named_at)))
		return;
	source->asked_at = collector_now(sources->collector);

	/* From 3.14 a command is compiled without its indentation. */
	struct shared_text *text = NULL;
	if (!is_mixed || python_is_at_least(&owner->version, 3, 14)) {
		struct process *parent =
			processes_by_space(sources->processes, process->parent_space);
		const char *path = source_path(source);
		/* Older versions of IPython date a cell by when it was entered. */
		uint64_t since = names_no_file(path) ? UINT64_MAX : start_of(owner, source);

		text = shared_text_adopt_string(
			sources, ask_process(sources, process, path, since)
					 ?: ask_process(sources, parent, path, since));
	}
	source_keep(sources, source, text ?: is_mixed ? owner->command : NULL);
	shared_text_assign(sources, &text, NULL);
}

static void find_texts(struct source_lines *sources, struct owner *owner, struct source *source,
		       const struct source *model, uint64_t timeout_ns)
{
	source_unload(sources, source);
	source->problem = PROBLEM_NONE;
	if (model && model->is_from_file) {
		for (size_t i = 0; i < DIRECTORY_COUNT; i++)
			shared_text_assign(sources, &source->texts[i], model->texts[i]);
		source->is_from_file = true;
	} else {
		read_files(sources, owner, source, timeout_ns);
	}
	if (source->is_from_file || source->problem)
		return;
	search_memory(sources, owner, source);
	shared_text_assign(sources, &source->texts[0], source->kept);
	if (source->is_disputed)
		source->problem = PROBLEM_DISPUTED;
}

static void judge_texts(const struct owner *owner, struct source *source)
{
	bool has_text = false;
	bool has_fit = false;

	for (size_t i = 0; i < DIRECTORY_COUNT; i++) {
		const struct shared_text *text = source->texts[i];

		source->fits[i] = text && (source_is_mixed(source) ||
					   source_fits(owner, source, &text->lines, NULL));
		has_text |= text != NULL;
		has_fit |= source->fits[i];
		if (source->fits[i] && text->lines.is_unconverted)
			source->problem = PROBLEM_ENCODING;
	}
	if (has_text && !has_fit)
		source->problem = PROBLEM_MISFIT;
}

void source_load_early(struct source_lines *sources, struct owner *owner, struct source *source)
{
	if (sources->bytes > MAX_KEPT_BYTES)
		return;
	find_texts(sources, owner, source, NULL, EARLY_TIMEOUT_NS);
	if (source->is_from_file)
		judge_texts(owner, source);
	for (size_t i = 0; source->is_from_file && i < DIRECTORY_COUNT; i++)
		source_keep(sources, source, source->fits[i] ? source->texts[i] : NULL);
	source_unload(sources, source);
}

static void make_room(struct source_lines *sources)
{
	const struct table *tables[] = { &sources->owners, &sources->groups, &sources->modules };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		table_for_each(struct owner, owner, tables[i]) {
			table_for_each(struct source, source, &owner->sources)
				source_unload(sources, source);
		}
	}
}

void source_load(struct source_lines *sources, struct owner *owner, struct source *source,
		 const struct source *model)
{
	uint64_t start = monotonic_ns();

	if (!time_share_allows(&loading_share, owner->busy_until, start)) {
		source_unload(sources, source);
		source->problem = PROBLEM_COSTLY;
		return;
	}
	if (sources->bytes > MAX_LOADED_BYTES)
		make_room(sources);
	find_texts(sources, owner, source, model, READ_TIMEOUT_NS);
	judge_texts(owner, source);
	source->is_loaded = true;
	time_share_charge(&loading_share, &owner->busy_until, start, monotonic_ns() - start);
}

const char *source_line_of(struct source_lines *sources, const struct owner *owner,
			   const struct source *source, const struct frame *frame)
{
	const char *line = NULL;

	source_warn(sources, source->problem, owner, frame->file);
	for (size_t i = 0; i < DIRECTORY_COUNT; i++) {
		const struct shared_text *text = source->texts[i];

		if (!text || !source->fits[i] ||
		    (source_is_mixed(source) && !source_fits(owner, source, &text->lines, frame)))
			continue;

		const char *other = source_text_line(&text->lines, frame->line) ?: "";
		if (line && !equals(line, other)) {
			source_warn(sources, PROBLEM_AMBIGUOUS, owner, frame->file);
			return NULL;
		}
		line = other;
	}
	return line;
}
