#include "collect/source_lines.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "collect/source_file.h"
#include "process/origin.h"
#include "python/frames/source_check.h"
#include "python/objects/string_decode.h"
#include "runtime/cpython/cpython.h"

#define MAX_KEPT_BYTES (64 << 20)
#define MAX_OUTLINE_BYTES (8 << 20) /* of one process */
#define CHECKED_TABLE_BYTES 2048
#define READ_TIMEOUT_NS NS_PER_SECOND

/* /proc rounds a start down to its clock tick, and no program has loaded its code that soon. */
#define START_ROUNDING_NS (10 * NS_PER_MS)

/* A process's files may take this long, and then a share of the time that passes. */
#define TIME_ALLOWED_NS (5 * NS_PER_SECOND)
#define TIME_SHARE 10

/* Where a relative path may have started from. The code in a pex file has paths that start from
 * that archive, whose own path may be relative too. */
enum {
	FIRST_DIRECTORY,
	CLAIMED_DIRECTORY,
	PRESENT_DIRECTORY,
	SCRIPT_IN_FIRST,
	SCRIPT_IN_CLAIMED,
	DIRECTORY_COUNT
};

enum warning {
	WARNING_CHANGED,
	WARNING_MISFIT,
	WARNING_AMBIGUOUS,
	WARNING_COSTLY,
	WARNING_ENCODING
};

/* What a code object tells of its source. */
struct outline {
	char *name;
	struct python_line_table table;
	uint8_t table_bytes[];
};

struct source {
	struct table outlines; /* by the id of their code */
	bool is_loaded;        /* since the last of those came */
	/* What the path leads to from each directory, if that fits; for an absolute one the first.
	 */
	struct source_text texts[DIRECTORY_COUNT];
};

struct owner {
	pid_t pid;
	struct root *root; /* NULL until the identity is known */
	struct identity identity;
	uint64_t started_at;
	char *directories[DIRECTORY_COUNT]; /* under the root; each may be NULL */
	struct python_version version;
	struct table sources; /* by path; for native code, a NUL and the module's path follow */
	size_t outline_bytes;
	uint64_t busy_until; /* the time that its files took, stretched by TIME_SHARE */
	bool has_asked_for_claim;
	bool is_blocked;
};

struct reading_job {
	struct job job;
	struct source_view view;
	enum source_state state;
	char *bytes;
	size_t size;
	char path[2 * PATH_MAX];
	char built[PATH_MAX]; /* empty for Python */
};

struct claim_job {
	struct job job;
	pid_t pid;
	char directory[PATH_MAX];
	char script[PATH_MAX];
};

static struct owner *find_owner(const struct source_lines *sources, uint64_t space)
{
	return table_find(&sources->owners, &space, sizeof(space));
}

static struct owner *ensure_owner(struct source_lines *sources, const struct process *process)
{
	struct owner *owner = table_ensure(&sources->owners, &process->space,
					   sizeof(process->space), sizeof(*owner));

	if (owner)
		owner->pid = process->pid;
	return owner;
}

static void on_code(void *context, struct process *process, const struct code_copy *copy)
{
	const struct py_code *code = &copy->head->code;
	const struct python_runtime *python = cpython_of(process);
	AUTO_FREE char *path =
		python_string_decode(&code->parts[PY_PART_FILE], copy->parts[PY_PART_FILE]);
	struct owner *owner =
		python && path && *path != '<' ? ensure_owner(context, process) : NULL;

	if (!owner)
		return;

	bool is_full = owner->outline_bytes > MAX_OUTLINE_BYTES;
	struct source *source =
		is_full ? table_find(&owner->sources, path, strlen(path))
			: table_ensure(&owner->sources, path, strlen(path), sizeof(*source));
	if (!source || table_find(&source->outlines, &code->id, sizeof(code->id)))
		return;
	/* The code may come from a later text, as after importlib.reload(). */
	source->is_loaded = false;

	const struct py_text *lines = &code->parts[PY_PART_LINES];
	size_t size = MIN(lines->size, CHECKED_TABLE_BYTES);
	struct outline *outline = is_full ? NULL
					  : table_add(&source->outlines, &code->id,
						      sizeof(code->id), sizeof(*outline) + size);
	if (!outline)
		return;
	outline->name = python_string_decode(&code->parts[PY_PART_NAME], copy->parts[PY_PART_NAME]);
	outline->table = (struct python_line_table){
		.bytes = memcpy(outline->table_bytes, copy->parts[PY_PART_LINES], size),
		.size = size,
		.first_line = code->first_line,
		.is_cut = lines->is_cut || size < lines->size,
	};
	owner->version = python->version;
	owner->outline_bytes +=
		sizeof(*source) + strlen(path) + size + code->parts[PY_PART_NAME].size;
}

void source_lines_follow(struct source_lines *sources, struct collector *collector)
{
	sources->collector = collector;
	sources->processes = collector_processes(collector);
	sources->subscriber = (struct subscriber){ .on_code = on_code, .context = sources };
	collector_subscribe(collector, &sources->subscriber);
}

static void read_claim(struct job *base)
{
	struct claim_job *job = (struct claim_job *)base;
	AUTO_FREE char *directory = origin_claimed_directory(job->pid);
	AUTO_FREE char *script = origin_claimed_script(job->pid);

	snprintf(job->script, sizeof(job->script), "%s", script ?: "");
	snprintf(job->directory, sizeof(job->directory), "%s", directory ?: "");
}

/* NULL if that cannot be told. */
static char *locate_script(const char *directory, const char *script)
{
	char *path;

	if (!directory || !*script ||
	    asprintf(&path, "%s/%s", *script == '/' ? "" : directory, script) < 0)
		return NULL;
	return path;
}

static void ask_for_claim(struct source_lines *sources, struct owner *owner, uint64_t space)
{
	struct claim_job *job = calloc(1, sizeof(*job));

	owner->has_asked_for_claim = true;
	if (!job)
		return;
	job->job = (struct job){ read_claim, job_free };
	job->pid = owner->pid;
	if (!processes_run_job(sources->processes, processes_by_space(sources->processes, space),
			       &job->job))
		return;
	if (*job->directory)
		owner->directories[CLAIMED_DIRECTORY] = strdup(job->directory);
	owner->directories[SCRIPT_IN_FIRST] =
		locate_script(owner->directories[FIRST_DIRECTORY], job->script);
	owner->directories[SCRIPT_IN_CLAIMED] =
		locate_script(owner->directories[CLAIMED_DIRECTORY], job->script);
	free(job);
}

void source_lines_add_process(struct source_lines *sources, const struct process *process)
{
	struct identity identity;

	if (!process->root || process->ended_at || !identity_read(process->pid, &identity))
		return;

	struct owner *owner = ensure_owner(sources, process);
	if (!owner || (!owner->started_at && !origin_time(process->pid, &owner->started_at)))
		return;
	owner->root = owner->root ?: root_share(process->root);
	owner->identity = identity;

	char **directories = owner->directories;
	char **place =
		&directories[directories[FIRST_DIRECTORY] ? PRESENT_DIRECTORY : FIRST_DIRECTORY];
	free(*place);
	*place = origin_present_directory(process->pid);
	if (!owner->has_asked_for_claim && cpython_of(process))
		ask_for_claim(sources, owner, process->space);
}

void source_lines_add_ended(struct source_lines *sources, const struct process *process, uid_t user,
			    gid_t group, uint64_t started_at)
{
	struct owner *owner = process->root ? ensure_owner(sources, process) : NULL;

	if (!owner || (owner->root && owner->identity.user == user))
		return;
	owner->root = owner->root ?: root_share(process->root);
	owner->identity = identity_of_user(user, group);
	owner->started_at = owner->started_at ?: started_at;
}

static void forget_texts(struct source *source)
{
	for (size_t i = 0; i < DIRECTORY_COUNT; i++)
		source_text_clear(&source->texts[i]);
	source->is_loaded = false;
}

static void remove_owner(struct source_lines *sources, struct owner *owner)
{
	table_for_each(struct source, source, &owner->sources) {
		forget_texts(source);
		table_for_each(struct outline, outline, &source->outlines)
			free(outline->name);
		table_clear(&source->outlines);
	}
	table_clear(&owner->sources);
	processes_release_root(sources->processes, owner->root);
	for (size_t i = 0; i < DIRECTORY_COUNT; i++)
		free(owner->directories[i]);
	table_remove(&sources->owners, owner);
}

void source_lines_remove_gone(struct source_lines *sources)
{
	table_for_each(struct owner, owner, &sources->owners) {
		if (!processes_by_space(sources->processes, *(const uint64_t *)table_key(owner)))
			remove_owner(sources, owner);
	}
}

static void warn(struct source_lines *sources, enum warning warning, const struct owner *owner,
		 const char *path)
{
	static const char *const causes[] = {
		[WARNING_CHANGED] = "may have changed since its code was loaded or built",
		[WARNING_MISFIT] = "does not match the running code",
		[WARNING_AMBIGUOUS] = "is one text from the first working directory, and another "
				      "from the present one",
		[WARNING_COSTLY] = "is too large or too slow to read",
	};
	bool is_new = sources->collector && !(sources->warnings >> warning & 1);

	if (is_new && warning == WARNING_ENCODING)
		log_warning(
			collector_logger(sources->collector),
			"this executable cannot convert the encoding of %s in process %d, so its "
			"lines show bytes in place of characters; save it in UTF-8",
			path, owner->pid);
	else if (is_new)
		log_warning(collector_logger(sources->collector),
			    "no source lines are shown of a file that %s, such as %s in process %d",
			    causes[warning], path, owner->pid);
	sources->warnings |= 1U << warning;
}

static void read_file(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;

	job->state = source_file_read(&job->view, job->path, *job->built ? job->built : NULL,
				      &job->bytes, &job->size);
}

static void discard(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;

	close_if_open(job->view.root_fd);
	free(job->bytes);
	free(job);
}

static enum source_state read_text(struct source_lines *sources, struct owner *owner,
				   const char *directory, const struct frame *frame,
				   struct source_text *text)
{
	struct reading_job *job = owner->is_blocked ? NULL : calloc(1, sizeof(*job));

	if (!job)
		return SOURCE_TOO_COSTLY;
	job->job = (struct job){ read_file, discard };
	job->view = (struct source_view){ fcntl(owner->root->fd, F_DUPFD_CLOEXEC, 0),
					  owner->identity, owner->started_at + START_ROUNDING_NS };
	snprintf(job->path, sizeof(job->path), "%s/%s", directory, frame->file);
	snprintf(job->built, sizeof(job->built), "%s", frame->module ? frame->module->path : "");
	if (!worker_run_on_terms(&sources->worker, &job->job,
				 (struct job_terms){ .is_apart = true }, READ_TIMEOUT_NS)) {
		owner->is_blocked = true;
		return SOURCE_TOO_COSTLY;
	}

	enum source_state state = job->state;
	if (state == SOURCE_READ) {
		source_text_adopt(text, TAKE(job->bytes), job->size);
		sources->bytes += job->size + text->line_starts.count * sizeof(uint32_t);
	}
	discard(&job->job);
	return state;
}

/* One code object that does not fit speaks against the whole text. */
static bool fits(const struct owner *owner, const struct source *source,
		 const struct source_text *text)
{
	uint64_t deadline = monotonic_ns() + TIME_ALLOWED_NS;

	table_for_each(struct outline, outline, &source->outlines) {
		if (monotonic_ns() > deadline || !outline->name ||
		    !source_text_fits(text, &owner->version, outline->name, &outline->table))
			return false;
	}
	return true;
}

static void load(struct source_lines *sources, struct owner *owner, const struct frame *frame,
		 struct source *source)
{
	bool is_absolute = *frame->file == '/';
	bool has_misfit = false;
	bool has_text = false;

	forget_texts(source);
	for (size_t i = 0; i < (is_absolute ? 1 : DIRECTORY_COUNT); i++) {
		const char *directory = is_absolute ? "" : owner->directories[i];
		struct source_text *text = &source->texts[i];
		enum source_state state =
			directory ? read_text(sources, owner, directory, frame, text)
				  : SOURCE_ABSENT;

		/* A file that cannot be judged may be the right one, and another its lookalike. */
		if (state == SOURCE_CHANGED || state == SOURCE_TOO_COSTLY) {
			warn(sources, state == SOURCE_CHANGED ? WARNING_CHANGED : WARNING_COSTLY,
			     owner, frame->file);
			forget_texts(source);
			return;
		}
		if (text->is_unconverted)
			warn(sources, WARNING_ENCODING, owner, frame->file);
		if (state == SOURCE_READ && !fits(owner, source, text)) {
			has_misfit = true;
			source_text_clear(text);
		}
		has_text |= text->text != NULL;
	}
	if (has_misfit && !has_text)
		warn(sources, WARNING_MISFIT, owner, frame->file);
}

static void make_room(struct source_lines *sources)
{
	if (sources->bytes <= MAX_KEPT_BYTES)
		return;
	table_for_each(struct owner, owner, &sources->owners) {
		table_for_each(struct source, source, &owner->sources)
			forget_texts(source);
	}
	sources->bytes = 0;
}

/* A target chooses its files and their number, so their cost is bounded by time. */
static bool load_in_time(struct source_lines *sources, struct owner *owner,
			 const struct frame *frame, struct source *source)
{
	uint64_t start = monotonic_ns();

	if (owner->busy_until > start + TIME_ALLOWED_NS * TIME_SHARE) {
		warn(sources, WARNING_COSTLY, owner, frame->file);
		return false;
	}
	make_room(sources);
	load(sources, owner, frame, source);
	source->is_loaded = true;
	owner->busy_until = MAX(owner->busy_until, start) + (monotonic_ns() - start) * TIME_SHARE;
	return true;
}

static struct source *source_of(struct owner *owner, const struct frame *frame)
{
	char key[2 * PATH_MAX];
	int size = frame->module ? snprintf(key, sizeof(key), "%s%c%s", frame->file, '\0',
					    frame->module->path)
				 : snprintf(key, sizeof(key), "%s", frame->file);

	return (size_t)size < sizeof(key)
		       ? table_ensure(&owner->sources, key, (size_t)size, sizeof(struct source))
		       : NULL;
}

/* A compiler's relative paths start from where it ran, and `<string>` is no file. */
static bool may_have_source(const struct frame *frame)
{
	return frame->line && *frame->file != '<' &&
	       (*frame->file == '/' || frame_is_managed(frame));
}

const char *source_lines_find(struct source_lines *sources, uint64_t space,
			      const struct frame *frame)
{
	struct owner *owner = find_owner(sources, space);
	struct source *source =
		owner && owner->root && may_have_source(frame) ? source_of(owner, frame) : NULL;
	const char *line = NULL;

	if (!source || (!source->is_loaded && !load_in_time(sources, owner, frame, source)))
		return NULL;
	for (const struct source_text *text = source->texts; text < source->texts + DIRECTORY_COUNT;
	     text++) {
		if (!text->text)
			continue;

		const char *other = source_text_line(text, frame->line) ?: "";
		if (line && !equals(line, other)) {
			warn(sources, WARNING_AMBIGUOUS, owner, frame->file);
			return NULL;
		}
		line = other;
	}
	return line;
}

void source_lines_clear(struct source_lines *sources)
{
	if (sources->collector)
		collector_unsubscribe(TAKE(sources->collector), &sources->subscriber);
	table_for_each(struct owner, owner, &sources->owners)
		remove_owner(sources, owner);
	worker_free(TAKE(sources->worker));
	sources->bytes = 0;
}
