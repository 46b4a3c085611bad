#include "format/report/latency.h"

#include "profile/compare.h"
#include "profile/labels.h"
#include "shape/task_waits.h"

/* A parked thread may look up now and then, as a poll with a timeout does. */
#define PARKED_SHARE 0.99
/* Under `record -- COMMAND` even the first threads start a little late. */
#define PARKED_SHARE_OF_RUN 0.5

#define NO_TYPE SIZE_MAX

const char *const latency_state_names[LATENCY_STATE_COUNT] = {
	"running", "runnable", "gil", "sleeping", "disk", "stopped", STATE_AWAITING,
};

struct reading {
	enum latency_state state; /* LATENCY_STATE_COUNT if it has none */
	const char *thread;
	const char *process;
	const char *parked;
	int64_t ids[2]; /* of the process and the thread */
	double ns;
	double waited_ns;
	bool has_request;
};

static size_t type_named(const struct profile *profile, const char *name)
{
	vector_for_each(type, &profile->sample_types) {
		if (equals(profile_string(profile, type->type), name) &&
		    equals(profile_string(profile, type->unit), "nanoseconds"))
			return (size_t)(type - profile->sample_types.items);
	}
	return NO_TYPE;
}

static bool default_is(const struct profile *profile, const char *name)
{
	return type_named(profile, name) == profile_default_type(profile);
}

static bool is_of_gil(const struct profile *profile)
{
	return default_is(profile, "gil_waited") && type_named(profile, "gil_held") != NO_TYPE;
}

static enum latency_state state_named(const char *name)
{
	enum latency_state state = 0;

	while (state < LATENCY_STATE_COUNT && !equals(name, latency_state_names[state]))
		state++;
	return state;
}

static struct reading read_sample(const struct profile *profile,
				  const struct profile_sample *sample)
{
	uint32_t set = sample->labels;
	struct reading reading = {
		.state = state_named(label_text(profile, set, LABEL_STATE)),
		.thread = label_text(profile, set, LABEL_THREAD),
		.process = label_process_title(profile, set),
		.parked = label_text(profile, set, LABEL_PARKED),
		.has_request = *label_text(profile, set, LABEL_REQUEST),
		.ids = { label_number(profile, set, LABEL_PID),
			 label_number(profile, set, LABEL_TID) },
		.ns = (double)sample->values[profile_default_type(profile)],
	};

	if (is_of_gil(profile)) {
		reading.waited_ns = reading.ns;
		reading.ns = (double)sample->values[type_named(profile, "gil_held")];
	}
	return reading;
}

static bool applies(const struct profile *profile, bool may_be_negative)
{
	if (!default_is(profile, "wall") && !default_is(profile, "off_cpu") && !is_of_gil(profile))
		return false;
	table_for_each(struct profile_sample, sample, &profile->samples) {
		struct reading reading = read_sample(profile, sample);

		if (reading.state == LATENCY_STATE_COUNT ||
		    (!may_be_negative && (reading.ns < 0 || reading.waited_ns < 0)))
			return false;
	}
	return table_count(&profile->samples) > 0;
}

bool latency_applies(const struct profile *profile)
{
	return applies(profile, false);
}

bool latency_can_be_split(const struct profile *profile)
{
	return !is_of_gil(profile) && applies(profile, profile_is_comparison(profile));
}

static void add_to_sum(struct latency_sum *sum, const struct reading *reading)
{
	sum->ns += reading->ns;
	sum->waited_ns += reading->waited_ns;
	sum->by_state[reading->state] += reading->ns;
}

static void add_to_row(struct latency_row *row, const struct reading *reading)
{
	add_to_sum(&row->sum, reading);
	row->thread = reading->thread;
	row->process = reading->process;
	row->tid = reading->ids[1];
}

static bool add_under(struct table *table, const void *key, size_t key_size, double ns)
{
	double *sum = table_ensure(table, key, key_size, sizeof(*sum));

	if (sum)
		*sum += ns;
	return sum != NULL;
}

static struct latency_row *thread_of(struct latency *latency, const struct reading *reading)
{
	return table_ensure(&latency->threads, reading->ids, sizeof(reading->ids),
			    sizeof(struct latency_row));
}

static bool add_to_thread(struct latency *latency, const struct reading *reading, uint32_t sequence)
{
	struct latency_row *thread = thread_of(latency, reading);

	if (!thread)
		return false;
	add_to_row(thread, reading);
	thread->serves_requests |= reading->has_request;
	add_to_sum(&latency->total, reading);
	latency->is_of_tasks = reading->state == LATENCY_AWAITING;
	return reading->state != LATENCY_SLEEPING ||
	       add_under(&thread->stacks, &sequence, sizeof(sequence), reading->ns);
}

static bool stays_parked(const struct profile *profile, const struct latency_row *thread)
{
	const double *slept = next_greatest(&thread->stacks, NULL);
	/* An off-CPU profile shows a thread's work only as time that is missing. */
	double share_of_run = default_is(profile, "wall") ? PARKED_SHARE_OF_RUN : PARKED_SHARE;

	return slept && thread->tid && !is_of_gil(profile) && !thread->serves_requests &&
	       *slept >= PARKED_SHARE * thread->sum.ns &&
	       *slept >= share_of_run * (double)profile->duration_ns;
}

static bool add_call(struct latency_row *row, const struct ranked_stack *stack,
		     const struct blame *blame, const struct reading *reading)
{
	bool is_waiting = reading->state == LATENCY_SLEEPING || reading->state == LATENCY_DISK ||
			  reading->state == LATENCY_AWAITING;
	struct latency_call call;

	if (!is_waiting && reading->state != LATENCY_RUNNING)
		return true;
	call.state = reading->state;
	blame_spell_chain(stack, blame, is_waiting, call.text);
	return !*call.text ||
	       add_under(&row->calls, &call, sizeof(call.state) + strlen(call.text), reading->ns);
}

static struct distinct_stack calls_of(const struct distinct_stacks *distinct, uint32_t sequence)
{
	return distinct_stacks_calls(distinct, distinct_stacks_sequence(distinct, sequence));
}

/* A task that comes back to one line again and again may be a busy worker. */
static enum latency_section section_of_task(const struct ranked_stack *stack,
					    const struct blame *blame, const char *parked)
{
	if (stack_waits_for_tasks(stack))
		return SECTION_PARENTS;
	if (*parked && (!blame->is_own || line_waits_idly(stack, blame->line)))
		return SECTION_IDLE;
	if (equals(parked, PARKED_ASLEEP))
		return SECTION_NEVER_WOKEN;
	return blame->is_own ? SECTION_OWN_LINES : SECTION_OTHER_LINES;
}

static bool add_to_line(struct latency *latency, const struct distinct_stacks *distinct,
			const struct reading *reading, uint32_t sequence, bool is_parked)
{
	struct distinct_stack stack = calls_of(distinct, sequence);
	struct blame blame;

	if (!blame_distinct_stack(distinct, &stack, &latency->ranked, &latency->names, &blame))
		return false;

	struct blamed_line line = { stack.frames[blame.line], blame.is_own };
	enum latency_section section =
		line.is_own || latency->is_of_gil ? SECTION_OWN_LINES : SECTION_OTHER_LINES;

	if (is_parked)
		section = SECTION_PARKED;
	if (reading->state == LATENCY_AWAITING)
		section = section_of_task(&latency->ranked, &blame, reading->parked);

	uint32_t key[] = { section, line.frame };
	struct latency_row *row = table_ensure(&latency->lines, key, sizeof(key), sizeof(*row));
	if (!row)
		return false;
	row->line = line;
	row->thread_count += is_parked;
	add_to_row(row, reading);
	add_to_sum(&latency->sections[section].sum, reading);
	return add_under(&row->stacks, &sequence, sizeof(sequence),
			 latency_weight(latency, reading->ns, reading->waited_ns)) &&
	       add_call(row, &latency->ranked, &blame, reading);
}

/* A thread that makes one slow call after another sleeps in one place too. So an own line that
 * wakes up is parked only if it waits as an idle worker does: for a lock, a queue or an event. */
static bool judge_waking(struct latency *latency, const struct distinct_stacks *distinct,
			 struct latency_row *thread)
{
	const uint32_t *sequence = table_key(next_greatest(&thread->stacks, NULL));
	const struct distinct_stack stack = calls_of(distinct, *sequence);
	const double *by_state = thread->sum.by_state;
	struct blame blame;

	if (by_state[LATENCY_RUNNING] + by_state[LATENCY_RUNNABLE] <= 0)
		return true;
	if (!blame_distinct_stack(distinct, &stack, &latency->ranked, &latency->names, &blame))
		return false;
	thread->is_parked =
		latency->ranked.best != RANK_OWN_CODE || starts_with(blame.work, "futex");
	return true;
}

/* A parked thread goes to its line in one piece. */
static bool place_thread(struct latency *latency, const struct profile *profile,
			 const struct distinct_stacks *distinct, struct latency_row *thread)
{
	thread->is_parked = stays_parked(profile, thread);
	if (thread->is_parked && !judge_waking(latency, distinct, thread))
		return false;
	latency->thread_count++;
	latency->parked_count += thread->is_parked;
	if (!thread->is_parked)
		return vector_push(&latency->sections[SECTION_THREADS].rows, *thread);

	struct reading whole = { .state = LATENCY_SLEEPING,
				 .thread = thread->thread,
				 .process = thread->process,
				 .ids[1] = thread->tid,
				 .ns = thread->sum.ns };
	const uint32_t *sequence = table_key(next_greatest(&thread->stacks, NULL));

	return add_to_line(latency, distinct, &whole, *sequence, true);
}

/* A program that hangs has no other own lines. */
static bool promote_parked_lines(struct latency *latency)
{
	struct latency_sum *sum = &latency->sections[SECTION_OWN_LINES].sum;

	vector_for_each(row, &latency->sections[SECTION_PARKED].rows) {
		if (!row->line.is_own)
			continue;
		if (!vector_push(&latency->sections[SECTION_OWN_LINES].rows, *row))
			return false;
		sum->ns += row->sum.ns;
		sum->by_state[LATENCY_SLEEPING] += row->sum.ns;
	}
	return true;
}

static int descending(double left, double right)
{
	return (left < right) - (left > right);
}

static int compare_lines(const void *left_row, const void *right_row)
{
	const struct latency_row *left = left_row;
	const struct latency_row *right = right_row;
	int order = descending(left->sum.waited_ns, right->sum.waited_ns);

	/* A parked thread in the program's own code may be the very request that hangs. */
	if (left->thread_count)
		order = descending(left->line.is_own, right->line.is_own);
	order = order ?: descending(left->sum.ns, right->sum.ns);
	return order ?: descending(right->line.frame, left->line.frame);
}

/* All threads have much the same wall time, so it is the time awake that tells them apart. */
static int compare_threads(const void *left_row, const void *right_row)
{
	const struct latency_row *left = left_row;
	const struct latency_row *right = right_row;
	int order = descending(left->sum.waited_ns, right->sum.waited_ns);

	order = order
			?: descending(left->sum.ns - left->sum.by_state[LATENCY_SLEEPING],
				      right->sum.ns - right->sum.by_state[LATENCY_SLEEPING]);
	return order ?: descending((double)right->tid, (double)left->tid);
}

struct error *latency_init(struct latency *latency, const struct profile *profile,
			   const struct distinct_stacks *distinct, const struct own_code *own)
{
	const uint32_t *sequence = distinct->sequence_of_sample.items;
	bool is_whole = true;

	*latency = (struct latency){ .is_of_gil = is_of_gil(profile), .ranked.own = own };
	table_for_each(struct profile_sample, sample, &profile->samples) {
		struct reading reading = read_sample(profile, sample);

		is_whole = is_whole && add_to_thread(latency, &reading, *sequence++);
	}
	table_for_each(struct latency_row, thread, &latency->threads)
		is_whole = is_whole && place_thread(latency, profile, distinct, thread);

	sequence = distinct->sequence_of_sample.items;
	table_for_each(struct profile_sample, sample, &profile->samples) {
		struct reading reading = read_sample(profile, sample);
		const struct latency_row *thread = thread_of(latency, &reading);

		is_whole = is_whole && thread &&
			   (thread->is_parked ||
			    add_to_line(latency, distinct, &reading, *sequence, false));
		sequence++;
	}
	table_for_each(struct latency_row, row, &latency->lines) {
		const uint32_t *section = table_key(row);

		is_whole = is_whole && vector_push(&latency->sections[*section].rows, *row);
	}
	latency->has_only_parked_lines = !latency->sections[SECTION_OWN_LINES].rows.count;
	if (latency->has_only_parked_lines)
		is_whole = is_whole && promote_parked_lines(latency);
	for (enum latency_section section = 0; section < SECTION_COUNT; section++)
		vector_sort(&latency->sections[section].rows,
			    section == SECTION_THREADS ? compare_threads : compare_lines);
	return is_whole ? NULL : error_oom();
}

static void clear_rows(struct table *rows)
{
	table_for_each(struct latency_row, row, rows) {
		table_clear(&row->calls);
		table_clear(&row->stacks);
	}
	table_clear(rows);
}

void latency_clear(struct latency *latency)
{
	for (enum latency_section section = 0; section < SECTION_COUNT; section++)
		vector_free(&latency->sections[section].rows);
	clear_rows(&latency->lines);
	clear_rows(&latency->threads);
	ranked_stack_clear(&latency->ranked);
	pool_clear(&latency->names);
}
