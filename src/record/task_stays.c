#include "record/task_stays.h"

#include "profile/labels.h"

#define PARKED_SHARE 0.8

/* One reading of a lively task says nothing of more than this share of the time. */
#define LONGEST_LIVELY_SHARE 0.2

/* When the stays have grown by so many, and doubled, those below this share are charged. */
#define STAYS_PER_PRUNING 4096
#define HOPELESS_SHARE 0.25

struct stay_key {
	uint64_t identity;
	const struct thread *thread;
	stack_id stack;
	label_set_id labels;
};

struct stay {
	uint64_t ns;
	uint64_t doubt_ns; /* what it may have lasted since its last reading */
	uint64_t wait;
	bool has_woken;
	bool is_doubtful;
};

static bool fills(const struct task_stays *stays, const struct stay *stay, double share)
{
	return !stay->is_doubtful &&
	       (double)(stay->ns + stay->doubt_ns) >= share * (double)stays->span_ns;
}

static void charge(struct task_stays *stays, struct stay *stay, bool is_parked,
		   const struct task_sink *sink)
{
	const struct stay_key *key = table_key(stay);
	const char *parked = stay->has_woken ? PARKED_WAKING : PARKED_ASLEEP;

	sink->on_charge(sink->context,
			&(struct task_charge){ key->thread, key->stack, key->labels, stay->ns },
			is_parked ? parked : NULL);
	table_remove(&stays->stays, stay);
}

static void prune(struct task_stays *stays, const struct task_sink *sink)
{
	table_for_each(struct stay, stay, &stays->stays) {
		if (!fills(stays, stay, HOPELESS_SHARE))
			charge(stays, stay, false, sink);
	}
	stays->kept_count = table_count(&stays->stays);
}

void task_stays_add(struct task_stays *stays, const struct task_sighting *sighting,
		    const struct task_sink *sink)
{
	const struct task_charge *seen = &sighting->charge;
	struct stay_key key = { sighting->identity, seen->thread, seen->stack, seen->labels };
	struct stay *stay = table_ensure(&stays->stays, &key, sizeof(key), sizeof(*stay));

	if (!stay) {
		sink->on_charge(sink->context, seen, NULL);
		return;
	}
	stay->has_woken |= stay->ns && stay->wait != sighting->wait;
	stay->wait = sighting->wait;
	stay->ns += seen->ns;
	stay->doubt_ns = seen->ns;
	stay->is_doubtful = sighting->is_lively &&
			    (double)seen->ns > LONGEST_LIVELY_SHARE * (double)stays->span_ns;
	if (table_count(&stays->stays) > 2 * stays->kept_count + STAYS_PER_PRUNING)
		prune(stays, sink);
}

void task_stays_settle(struct task_stays *stays, bool judges, const struct task_sink *sink)
{
	table_for_each(struct stay, stay, &stays->stays)
		charge(stays, stay, judges && fills(stays, stay, PARKED_SHARE), sink);
	*stays = (struct task_stays){ 0 };
}
