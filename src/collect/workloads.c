#include "collect/workloads.h"

#include "base/clock.h"
#include "native/patience.h"
#include "process/containers/lookup.h"

/* The kubelet names a container only once it has started it. The pause doubles. */
#define FIRST_PAUSE_NS (50 * NS_PER_MS)
#define MAX_ATTEMPTS 10

#define AWAIT_NS (100 * NS_PER_MS)
#define MAX_AWAITED_ROUNDS 16

/* A last result waits longer, as for a cold disk: while the look-up gets on, and is not too old. */
#define MAX_STALL_NS NS_PER_SECOND
#define MAX_AWAITED_AGE_NS (10 * NS_PER_SECOND)

/* Any user can make cgroups that look like containers, and files that are slow to read. So users'
 * look-ups are small and few, and each owner's rest for this many times their cost. */
#define MAX_BATCH_OF_USER 256
#define MAX_LOOKUPS 4
#define REST_RATIO 50

struct known_workload {
	struct workload workload;
	uint64_t asked_at;
	uint64_t next_attempt_at;
	uint32_t attempts; /* less those that a result brought forward */
	bool is_used;      /* since the last ageing */
	bool is_sought;
	bool is_asked; /* of a look-up that is under way */
};

/* A user with containers. Each has a look-up of its own, so one that stalls holds up no other. */
struct owner {
	struct workloads *workloads;
	struct ticket *ticket;                 /* NULL unless a look-up is under way */
	struct name_lookup *gathering;         /* NULL unless one is about to be */
	VECTOR(struct known_workload *) asked; /* each with two questions */
	uint64_t submitted_at;
	uint64_t rests_until;
	bool was_awaited;
};

static uint64_t now_of(const struct workloads *workloads)
{
	return workloads->source->now(workloads->source);
}

static void plan(struct workloads *workloads, uint64_t time)
{
	workloads->due_at = MIN(workloads->due_at ?: UINT64_MAX, time ?: 1);
}

const struct workload *workloads_find(struct workloads *workloads, pid_t pid, uint64_t cgroup)
{
	struct workload found = { 0 };

	workloads->source->find_workload(workloads->source, pid, cgroup, &found);

	struct known_workload *known = table_ensure(
		&workloads->known, &found, offsetof(struct workload, names), sizeof(*known));
	if (!known || known->is_used)
		return known ? &known->workload : NULL;
	found.names = known->workload.names;
	*known = (struct known_workload){ found, .is_used = true,
					  .is_sought = found.outermost.engine != ENGINE_NONE,
					  .is_asked = known->is_asked };
	if (known->is_sought)
		plan(workloads, 0);
	return &known->workload;
}

/* What runs in a container can make cgroups with any names, so the outermost counts. If the host
 * does not know it, the host is itself that container, as a node of kind is. */
static void take_answer(struct known_workload *known, const struct name_question *outermost)
{
	struct workload_names *names = &known->workload.names;
	const struct name_question *answer =
		*outermost->names.pod_name || *outermost->names.container_name ? outermost
									       : outermost + 1;

	if (*answer->names.container_name || (*answer->names.pod_name && !*names->container_name))
		*names = answer->names;
	known->is_asked = false;
	known->is_sought = known->attempts < MAX_ATTEMPTS && !*answer->names.container_name &&
			   (*known->workload.container || !*names->pod_name);
}

static void on_done(void *context, struct job *job)
{
	const struct name_lookup *lookup = (struct name_lookup *)job;
	struct owner *owner = context;

	for (size_t i = 0; i < owner->asked.count; i++)
		take_answer(owner->asked.items[i], &lookup->questions.items[2 * i]);
	owner->asked.count = 0;
	owner->ticket = NULL;
	owner->rests_until = now_of(owner->workloads) + REST_RATIO * lookup->cpu_ns;
	owner->workloads->lookup_count--;
	plan(owner->workloads, 0);
	job->discard(job);
}

/* Adds the workload to its owner's next look-up, if there is room. */
static void gather(struct workloads *workloads, struct owner *owner, struct known_workload *known)
{
	const struct workload *workload = &known->workload;
	uid_t user = workload->outermost.owner;
	struct name_question questions[2] = { { .about = workload->outermost } };

	if (user && (owner->gathering ? owner->asked.count == MAX_BATCH_OF_USER
				      : workloads->lookup_count >= MAX_LOOKUPS))
		return;
	if (!owner->gathering && (owner->gathering = name_lookup_new(user)))
		workloads->lookup_count++;
	if (workload->innermost.owner == user &&
	    !equals(workload->innermost.id, workload->outermost.id))
		questions[1].about = workload->innermost;
	if (owner->gathering && vector_reserve(&owner->asked, owner->asked.count + 1) &&
	    vector_append(&owner->gathering->questions, questions, ARRAY_SIZE(questions))) {
		owner->asked.items[owner->asked.count++] = known;
		known->is_asked = true;
		known->asked_at = now_of(workloads);
	}
}

static void submit(struct workloads *workloads, struct owner *owner)
{
	struct name_lookup *lookup = TAKE(owner->gathering);
	struct job_terms terms = { .is_apart = true, .on_done = on_done, .context = owner };

	owner->workloads = workloads;
	owner->was_awaited = false;
	owner->submitted_at = monotonic_ns();
	owner->ticket = worker_submit(workloads->source->file_worker, &lookup->job, terms);
	if (!owner->ticket)
		on_done(owner, &lookup->job);
}

/* A new container of root's never waits, since it may soon be gone. */
static uint64_t due_time(const struct known_workload *known, const struct owner *owner,
			 bool is_pressing)
{
	if (!known->asked_at)
		return is_pressing || !known->workload.outermost.owner ? 0 : owner->rests_until;
	if (is_pressing && !known->workload.outermost.owner)
		return known->asked_at + FIRST_PAUSE_NS;
	return MAX(owner->rests_until,
		   is_pressing ? known->asked_at + FIRST_PAUSE_NS : known->next_attempt_at);
}

/* What has to wait for a look-up under way is planned again when that ends. Tells whether there was
 * no room for one that has never been asked for. */
static bool seek(struct workloads *workloads, bool is_pressing)
{
	uint64_t now = now_of(workloads);
	bool has_more = false;

	workloads->due_at = 0;
	table_for_each(struct known_workload, known, &workloads->known) {
		struct owner *owner =
			known->is_sought
				? table_ensure(&workloads->owners, &known->workload.outermost.owner,
					       sizeof(uid_t), sizeof(*owner))
				: NULL;

		if (!owner || owner->ticket)
			continue;
		if (now < due_time(known, owner, is_pressing)) {
			plan(workloads, due_time(known, owner, false));
			continue;
		}
		gather(workloads, owner, known);
		has_more |= !known->asked_at;
		if (known->is_asked && now >= known->next_attempt_at)
			known->next_attempt_at = now + (FIRST_PAUSE_NS << known->attempts++);
	}
	table_for_each(struct owner, owner, &workloads->owners) {
		if (owner->gathering)
			submit(workloads, owner);
	}
	return has_more;
}

void workloads_seek_names(struct workloads *workloads)
{
	if (workloads->due_at && now_of(workloads) >= workloads->due_at)
		seek(workloads, false);
}

/* One that has stalled is not waited for again. */
static bool await_lookup(struct worker *worker, struct owner *owner, const struct modules *modules)
{
	bool is_done = worker_await(worker, owner->ticket, owner->was_awaited ? 0 : AWAIT_NS);

	owner->was_awaited = true;
	while (!is_done && patience_of(modules) == PATIENCE_FULL &&
	       worker_stalled_ns(worker, owner->ticket) < MAX_STALL_NS &&
	       monotonic_ns() - owner->submitted_at < MAX_AWAITED_AGE_NS)
		is_done = worker_await(worker, owner->ticket, AWAIT_NS);
	return is_done;
}

static void await_lookups(struct workloads *workloads, const struct modules *modules)
{
	struct worker *worker = workloads->source->file_worker;

	table_for_each(struct owner, owner, &workloads->owners) {
		if (owner->ticket && await_lookup(worker, owner, modules))
			worker_collect(worker, owner->ticket);
	}
}

void workloads_await_names(struct workloads *workloads, const struct modules *modules)
{
	await_lookups(workloads, modules);
	for (int round = 0; round < MAX_AWAITED_ROUNDS && workloads->due_at; round++) {
		bool has_more = seek(workloads, round == 0);

		await_lookups(workloads, modules);
		if (!has_more)
			return;
	}
}

void workloads_age(struct workloads *workloads)
{
	table_for_each(struct known_workload, known, &workloads->known) {
		if (known->is_used || known->is_asked)
			known->is_used = false;
		else
			table_remove(&workloads->known, known);
	}
}

void workloads_clear(struct workloads *workloads)
{
	table_for_each(struct owner, owner, &workloads->owners)
		vector_free(&owner->asked);
	table_clear(&workloads->owners);
	table_clear(&workloads->known);
}
