#pragma once

/* The inside of source lines. An owner is a view of the file system, such as one process has, with
 * the sources that code in it names. A source has what that code tells of its text, and the texts
 * that may be it. */

#include "collect/source_lines.h"
#include "python/frames/source_text.h"
#include "python/interpreter/version.h"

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

enum source_problem {
	PROBLEM_NONE,
	PROBLEM_CHANGED,
	PROBLEM_MISFIT,
	PROBLEM_AMBIGUOUS,
	PROBLEM_COSTLY,
	PROBLEM_ENCODING,
	PROBLEM_DISPUTED,
};

/* Equal texts are stored once, however many processes have them. */
struct shared_text {
	struct source_text lines;
	size_t bytes;
	uint32_t references;
};

struct source {
	struct table outlines; /* by a hash of their contents */
	uint64_t started_at;   /* of the earliest process that named it */
	uint64_t named_at;     /* by its latest code, on the collector's clock */

	bool is_loaded;     /* since the last outline came */
	uint64_t loaded_at; /* on the collector's clock; only a pool keeps it */
	bool is_from_file;
	enum source_problem problem;
	/* What the path leads to from each directory; for an absolute one the first. */
	struct shared_text *texts[DIRECTORY_COUNT];
	bool fits[DIRECTORY_COUNT];

	/* The text where no file has it: from the process's memory, or from a file that has gone.
	 */
	struct shared_text *kept;
	uint64_t asked_at; /* when memory was last searched for it, or 0 */
	bool is_disputed;  /* the name has had several texts, so none is kept */
};

struct owner {
	pid_t pid;
	uint64_t space;    /* 0 unless it is one process */
	struct root *root; /* NULL until the identity is known */
	struct identity identity;
	uint64_t started_at;
	uint64_t noted_at;                  /* on the collector's clock */
	char *directories[DIRECTORY_COUNT]; /* under the root; each may be NULL */
	struct shared_text *command;        /* of `python -c`, or NULL */
	struct python_version version;
	struct table sources; /* by path; for native code, a NUL and the module's path follow */
	size_t outline_bytes;
	uint64_t busy_until; /* by the time that its files took */
	bool is_of_core;     /* `started_at` is then when that was written */
	bool has_asked_for_claim;
	bool is_blocked;
};

static inline const char *source_path(const struct source *source)
{
	return table_key(source);
}

/* Whether code of any origin has this name, so that each function is judged alone. */
static inline bool source_is_mixed(const struct source *source)
{
	return equals(source_path(source), "<string>");
}

/* Takes over `lines`. NULL without memory. */
struct shared_text *shared_text_adopt(struct source_lines *sources, struct source_text *lines);

/* The same for a string from malloc(), which may be NULL. */
struct shared_text *shared_text_adopt_string(struct source_lines *sources, char *text);

/* Makes `*place` another use of `text`, and ends the one that it was. Either may be NULL. */
void shared_text_assign(struct source_lines *sources, struct shared_text **place,
			struct shared_text *text);

/* Whether it has taken in as much code as it may, and so names more than it has sources for. */
bool owner_is_full(const struct owner *owner);

/* The source of a frame, added if absent. NULL if the frame can have none. */
struct source *owner_source_of(struct owner *owner, const struct frame *frame);

/* Gives the source that the code names, unless the code was known or can have none. */
struct source *owner_add_code(struct owner *owner, const struct code_copy *copy);

/* Whether some code that was added can be that of a Python frame. */
bool owner_has_code_of(const struct owner *owner, const struct frame *frame);

/* Whether both open files with the same rights under the same root. */
bool owners_see_alike(const struct owner *left, const struct owner *right);

/* Gives `owner`, which is new, the view of `model`. */
void owner_copy_view(struct owner *owner, const struct owner *model);

/* Adds what another owner's source knows, as if `owner` had run that code too. */
void owner_take_in(struct source_lines *sources, struct owner *owner, const struct source *other);

/* Frees what it holds, and takes it out of `table`. */
void owner_remove(struct source_lines *sources, struct table *table, struct owner *owner);

/* Whether the code that names a source fits a text. With a frame only its function's counts. */
bool source_fits(const struct owner *owner, const struct source *source,
		 const struct source_text *text, const struct frame *frame);

/* Offers a text to keep. One that differs from an earlier one leaves none. */
void source_keep(struct source_lines *sources, struct source *source, struct shared_text *text);

void source_unload(struct source_lines *sources, struct source *source);
