#include "record/gil_notes.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "profile/model.h"
#include "python/frames/cell.h"
#include "python/interpreter/gil.h"
#include "record/gil_holds.h"
#include "record/tick_plan.h"
#include "runtime/cpython/cpython.h"

#define MAX_NAMED_WAITERS 10

struct gil_notes {
	struct table waits; /* nanoseconds, by thread */
	struct gil_holds holds;
	uint64_t free_threaded_samples;
	uint64_t free_threaded_holds;
};

struct gil_question {
	struct job job;
	struct python_runtime runtime;
	struct memory memory;
	bool is_enabled;
};

struct survey {
	struct processes *processes;
	bool has_gil;
	const struct process *without_gil;
};

static void ask(struct job *job)
{
	struct gil_question *question = (struct gil_question *)job;

	question->is_enabled = python_gil_is_enabled(&question->runtime, &question->memory);
}

static void survey_process(void *context, struct process *process)
{
	struct survey *survey = context;
	const struct python_runtime *python = cpython_of(process);
	struct gil_question *question =
		python && !survey->has_gil ? malloc(sizeof(*question)) : NULL;

	if (!question)
		return;
	*question = (struct gil_question){ { ask, job_free }, *python, process->memory, true };
	if (!processes_run_job(survey->processes, process, &question->job))
		return;
	survey->has_gil = question->is_enabled;
	survey->without_gil = process;
	free(question);
}

/* Fails if the collector's processes run Python, and none of them has a GIL. */
static struct error *check_targets(struct collector *collector)
{
	struct survey survey = { .processes = collector_processes(collector) };

	if (!collector_scope(collector))
		processes_visit(collector_processes(collector), survey_process, &survey);
	if (survey.has_gil || !survey.without_gil)
		return NULL;
	return error_new(ENOTSUP, "use --mode wall to see where its threads wait",
			 "process %d runs free-threaded Python %s with the GIL off",
			 survey.without_gil->pid, cpython_of(survey.without_gil)->version.text);
}

/* From then on the samples of a holder carry the GIL's count of switches. */
static void publish_place(struct process_source *source, const struct process *process,
			  const struct python_runtime *python)
{
	struct process_state *state = process_state(process);
	struct gil_place place = python_gil_place(python);

	if (!state || !memcmp(&state->settings.gil, &place, sizeof(place)))
		return;
	state->settings.gil = place;
	source->describe_space(source, process->space, &state->settings);
}

static void add_sample(void *state, struct collector *collector,
		       const struct observation *observation)
{
	struct gil_notes *notes = state;
	const struct python_runtime *python = cpython_of(observation->process);

	if (python && !observation->process->ended_at)
		publish_place(collector_source(collector), observation->process, python);
	if (!python || !python->version.is_free_threaded)
		return;
	notes->free_threaded_samples++;
	notes->free_threaded_holds += observation->gil.holds;
}

static void warn_if_thin(const struct gil_notes *notes, bool has_holders,
			 const struct logger *logger)
{
	/* Such a build has the GIL on for a moment while it starts, and in some imports. */
	if (notes->free_threaded_holds < notes->free_threaded_samples / 2)
		log_warning(logger,
			    "the target is free-threaded Python, and ran with the GIL off or "
			    "released in %" PRIu64 " of %" PRIu64
			    " samples; --mode wall shows where its threads wait",
			    notes->free_threaded_samples - notes->free_threaded_holds,
			    notes->free_threaded_samples);
	else if (!has_holders)
		log_warning(
			logger,
			"no thread was seen holding the GIL: the target is idle, is not Python, or "
			"is free-threaded with the GIL off; --mode wall shows where its threads "
			"are");
}

static void add_sighting(void *state, const struct sighting *sighting, uint64_t period_ns)
{
	gil_holds_add(&((struct gil_notes *)state)->holds, sighting, tick_patience_ns(period_ns));
}

static void add_charge(void *state, const struct charge *charge)
{
	struct gil_notes *notes = state;
	uint64_t *waited = charge->where.gil.waits
				   ? table_ensure(&notes->waits, &charge->where.thread,
						  sizeof(void *), sizeof(*waited))
				   : NULL;

	if (waited)
		*waited += charge->ns;
}

PRINTF_LIKE(2) static struct error *comment(struct profile *profile, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	bool is_formatted = vasprintf(&text, format, arguments) >= 0;
	va_end(arguments);
	if (!is_formatted)
		return error_oom();

	struct error *error = profile_add_comment(profile, text);
	free(text);
	return error;
}

static struct error *write_longest(const struct gil_hold *hold, struct collector *collector,
				   struct profile *profile)
{
	const struct thread *thread = hold->where.thread;
	struct frame place = frame_named(FRAME_PYTHON, "C code");
	frame_list frames = { 0 };
	char line[NAME_MAX] = "";

	if (stacks_expand(collector_stacks(collector), hold->where.stack.id, FRAMES_PYTHON,
			  &frames)) {
		vector_for_each(frame, &frames)
			place = frame->kind == FRAME_PYTHON ? *frame : place;
	}
	vector_free(&frames);
	if (place.line)
		snprintf(line, sizeof(line), " (%s:%" PRIu32 ")",
			 cell_title_or(&place, base_name(place.file)), place.line);
	return comment(
		profile, "Longest hold of the GIL seen: %.0f ms, by thread %d \"%s\" in %s%s",
		(double)hold->ns / NS_PER_MS, thread->tid, thread_name(thread), place.name, line);
}

static int by_longest_wait(const void *left, const void *right)
{
	uint64_t first = **(const uint64_t *const *)left;
	uint64_t second = **(const uint64_t *const *)right;

	return (first < second) - (first > second);
}

static struct error *write_waiters(const uint64_t *const *waits, size_t count,
				   struct profile *profile)
{
	uint64_t rest = 0;

	for (size_t i = 0; i < MIN(count, MAX_NAMED_WAITERS); i++) {
		const struct thread *thread = *(const struct thread *const *)table_key(waits[i]);

		TRY(comment(profile, GIL_WAITER_COMMENT "%.3f s, thread %d \"%s\"",
			    (double)*waits[i] / NS_PER_SECOND, thread->tid, thread_name(thread)));
	}
	for (size_t i = MAX_NAMED_WAITERS; i < count; i++)
		rest += *waits[i];
	if (rest)
		return comment(profile, GIL_WAITER_COMMENT "%.3f s, %zu more threads",
			       (double)rest / NS_PER_SECOND, count - MAX_NAMED_WAITERS);
	return count ? NULL : comment(profile, "No thread was seen waiting for the GIL");
}

static struct error *write_comments(const struct gil_notes *notes, struct collector *collector,
				    struct profile *profile)
{
	AUTO_FREE const uint64_t **waits = calloc(table_count(&notes->waits) + 1, sizeof(*waits));
	size_t count = 0;

	if (notes->holds.longest.where.thread)
		TRY(write_longest(&notes->holds.longest, collector, profile));
	if (!waits)
		return error_oom();
	table_for_each(uint64_t, waited, &notes->waits)
		waits[count++] = waited;
	qsort(waits, count, sizeof(*waits), by_longest_wait);
	return write_waiters(waits, count, profile);
}

static struct error *write_notes(const void *state, struct collector *collector,
				 struct profile *profile)
{
	bool has_holders = table_count(&profile->samples) > 0;

	warn_if_thin(state, has_holders, collector_logger(collector));
	return has_holders ? write_comments(state, collector, profile) : NULL;
}

static void forget_threads(void *state)
{
	struct gil_notes *notes = state;

	table_clear(&notes->waits);
	gil_holds_clear(&notes->holds);
}

const struct mode_notes gil_notes = {
	.size = sizeof(struct gil_notes),
	.check_targets = check_targets,
	.add_sample = add_sample,
	.add_sighting = add_sighting,
	.add_charge = add_charge,
	.write = write_notes,
	.forget_threads = forget_threads,
};
