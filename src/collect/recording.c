#include "collect/recording.h"

#include "base/clock.h"
#include "capture/cpu_clock.h"
#include "collect/tally.h"

/* Past either of these a harvest starts afresh. Until then names are looked up only once. */
#define KEPT_STACKS 20000
#define KEPT_THREADS 5000

/* A record that another CPU is still writing takes microseconds to finish. */
#define MAX_FINAL_DRAINS 1000

struct recording {
	struct collector *collector;
	struct cpu_clock clock;
	uint64_t period_ns;
	struct tally tally;
	struct recording_counts counts;
	uint64_t untallied_count;
	uint64_t window_start;
	uint64_t stopped_at;
};

static void count_causes(struct recording_counts *counts, cause_set causes, uint64_t samples)
{
	counts->samples += samples;
	if (!causes)
		counts->whole += samples;
	for (int cause = 0; causes >> cause; cause++)
		counts->by_cause[cause] += causes >> cause & 1 ? samples : 0;
}

static bool add(struct recording *recording, const struct thread *thread,
		const struct stack_result *stack, uint64_t samples)
{
	int64_t *values = tally_row(&recording->tally, &(struct tally_key){ thread, stack->id });

	if (!values)
		return false;
	values[0] += (int64_t)samples;
	values[1] += (int64_t)(samples * recording->period_ns);
	count_causes(&recording->counts, stack->causes, samples);
	return true;
}

static void on_observation(void *context, const struct observation *observation)
{
	struct recording *recording = context;

	if (!add(recording, observation->thread, &observation->stack, 1))
		recording->untallied_count++;
}

/* Lost samples stay in the profile, so that its total is still the CPU time. */
static void add_losses(struct recording *recording)
{
	struct collector *collector = recording->collector;
	uint64_t lost = programs_lost_samples(collector->programs) + collector->unobserved_count +
			recording->untallied_count - recording->counts.by_cause[CAUSE_LOST];
	struct stack_result stack;

	if (lost && stacks_add_marker(&collector->stacks, CAUSE_LOST, &stack))
		add(recording, NULL, &stack, lost);
}

struct error *recording_start(struct collector *collector, const struct recording_options *options,
			      struct recording **out)
{
	struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return error_oom();
	recording->collector = collector;
	recording->period_ns = NS_PER_SECOND / (options->rate_hz ?: DEFAULT_RATE_HZ);
	recording->window_start = monotonic_ns();
	collector->on_observation = on_observation;
	collector->context = recording;

	struct error *error = cpu_clock_start(
		&recording->clock, programs_sampler_fd(collector->programs), recording->period_ns);
	if (error)
		recording_free(recording);
	else
		*out = recording;
	return error;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	recording->collector->on_observation = NULL;
	cpu_clock_clear(&recording->clock);
	tally_clear(&recording->tally);
	free(recording);
}

void recording_wait(struct recording *recording, uint64_t deadline, int fd)
{
	collector_wait(recording->collector, deadline, fd);
	add_losses(recording);
}

void recording_stop(struct recording *recording)
{
	cpu_clock_stop(&recording->clock);
	recording->stopped_at = monotonic_ns();
	for (int round = 0; round < MAX_FINAL_DRAINS && !collector_drain(recording->collector);)
		round++;
	add_losses(recording);
}

struct error *recording_harvest(struct recording *recording, struct profile **out)
{
	static const struct value_type types[] = { { "samples", "count" },
						   { "cpu", "nanoseconds" } };
	struct collector *collector = recording->collector;
	uint64_t now = monotonic_ns();
	uint64_t end = recording->stopped_at ?: now;
	struct profile_header header = {
		.sample_types = types,
		.sample_type_count = ARRAY_SIZE(types),
		.period_type = types[1],
		.period = (int64_t)recording->period_ns,
		.time_ns = (int64_t)(clock_ns(CLOCK_REALTIME) - (now - recording->window_start)),
		.duration_ns = (int64_t)(end - recording->window_start),
	};
	struct profile *profile;

	TRY(profile_new(&header, &profile));

	struct error *error = tally_export(&recording->tally, collector, profile);
	if (error) {
		profile_free(profile);
		return error;
	}
	tally_clear(&recording->tally);
	recording->window_start = end;
	recording->counts.damaged_files = collector->modules.damaged_count;
	if (pool_count(&collector->stacks.distinct) > KEPT_STACKS ||
	    table_count(&collector->roster.threads) > KEPT_THREADS)
		collector_reset(collector);
	*out = profile;
	return NULL;
}

const struct recording_counts *recording_counts(const struct recording *recording)
{
	return &recording->counts;
}
