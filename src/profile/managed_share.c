#include "profile/managed_share.h"

#include <math.h>

#include "profile/labels.h"

struct process_weight {
	double weight;
	bool has_managed;
};

static bool has_managed(const struct profile *profile, const struct profile_frames *frames,
			uint32_t stack)
{
	size_t depth;
	const uint32_t *locations = profile_stack(profile, stack, &depth);

	while (depth--) {
		size_t count;

		if (frame_is_managed(&frames->all.items[profile_frames_at(frames, locations[depth],
									  &count)]))
			return true;
	}
	return false;
}

/* Hardly any program runs without one of these modules of the standard library. */
static bool is_bare_standard_path(const char *path)
{
	static const char *const beginnings[] = {
		"threading.py", "runpy.py",         "typing.py",
		"functools.py", "contextlib.py",    "enum.py",
		"selectors.py", "socket.py",        "subprocess.py",
		"asyncio/",     "importlib/",       "json/",
		"re/",          "collections/",     "concurrent/",
		"logging/",     "multiprocessing/", "unittest/",
	};

	return find_prefix(path, beginnings, ARRAY_SIZE(beginnings));
}

bool profile_has_short_paths(const struct profile_frames *frames)
{
	bool has_bare = false;

	vector_for_each(frame, &frames->all) {
		if (frame->kind != FRAME_PYTHON)
			continue;
		if (frame->file[0] == '/')
			return false;
		has_bare = has_bare || is_bare_standard_path(frame->file);
	}
	return has_bare;
}

struct error *profile_is_mostly_managed(const struct profile *profile,
					const struct profile_frames *frames, bool *answer)
{
	size_t type = profile_count_type(profile);
	struct table processes = { 0 };
	double balance = 0;
	bool has_any = false;

	table_for_each(struct profile_sample, sample, &profile->samples) {
		int64_t pid = label_number(profile, sample->labels, LABEL_PID);
		struct process_weight *process =
			table_ensure(&processes, &pid, sizeof(pid), sizeof(*process));

		if (!process) {
			table_clear(&processes);
			return error_oom();
		}
		process->weight += fabs((double)sample->values[type]);
		process->has_managed =
			process->has_managed || has_managed(profile, frames, sample->stack);
	}
	table_for_each(struct process_weight, process, &processes) {
		balance += process->has_managed ? process->weight : -process->weight;
		has_any |= process->has_managed;
	}
	table_clear(&processes);
	*answer = has_any && balance >= 0 && !profile_has_short_paths(frames);
	return NULL;
}
