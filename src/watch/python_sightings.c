#include "watch/python_sightings.h"

#include "runtime/cpython/cpython.h"

void python_sightings_add(struct python_sightings *sightings, const struct process *process)
{
	const struct python_runtime *python = cpython_of(process);

	if (!python)
		return;
	sightings->has_any = true;
	if (python_is_at_least(&python->version, 3, FIRST_MINOR_WITH_EXCEPTIONS))
		sightings->has_readable = true;
	else
		sightings->too_old = process->pid;
}

void python_sightings_explain(const struct python_sightings *sightings,
			      const struct probe_findings *findings, uint64_t unread,
			      struct watch_gaps *gaps)
{
	bool has_probe = findings->has_function;

	gaps->is_total = !sightings->has_readable || !has_probe;
	if (sightings->too_old)
		watch_gaps_add(gaps, "could not watch process %d: that takes Python 3.%d or later",
			       sightings->too_old, FIRST_MINOR_WITH_EXCEPTIONS);
	else if (!sightings->has_any)
		watch_gaps_add(gaps, "could not watch: no CPython was seen");
	else if (!has_probe)
		watch_gaps_add(gaps,
			       "could not watch: the interpreter has no symbol PyTraceBack_Here");
	if (findings->is_inlined) {
		watch_gaps_add(gaps, "%s", PYTHON_INLINED_GAP);
		gaps->is_total = true;
	}
	if (unread && !gaps->is_total)
		watch_gaps_add(gaps, "could not read some exceptions, such as those raised before "
				     "their interpreter had been recognised");
}
