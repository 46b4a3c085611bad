#include "collect/held_samples.h"

#include <sys/queue.h>

#include "base/clock.h"

/* On a slow file system a first stack needs one job after another. The wall clock takes no sample
 * that is later than this. */
#define MAX_HELD_NS (3 * NS_PER_SECOND)
#define MAX_HELD_BYTES (32 << 20)

struct held_sample {
	STAILQ_ENTRY(held_sample) link;
	uint64_t held_at;
	size_t size;
	uint64_t record[];
};

struct queue {
	struct process *process;
	STAILQ_HEAD(, held_sample) samples;
};

bool held_samples_may_wait(uint64_t waiting_since)
{
	return waiting_since && monotonic_ns() - waiting_since < MAX_FILE_WAIT_NS;
}

static bool has_to_wait(struct held_samples *held, const struct process *process,
			const struct sample *sample)
{
	return held_samples_may_wait(stacks_waiting_since(held->stacks, process, sample));
}

static struct queue *queue_of(const struct held_samples *held, const struct process *process)
{
	return table_find(&held->queues, &process->space, sizeof(process->space));
}

/* Gives a sample that the caller frees. The queue goes with its last. */
static struct held_sample *take_first(struct held_samples *held, struct queue *queue)
{
	struct held_sample *first = STAILQ_FIRST(&queue->samples);

	STAILQ_REMOVE_HEAD(&queue->samples, link);
	held->bytes -= first->size;
	if (--queue->process->held_count == 0)
		table_remove(&held->queues, queue);
	return first;
}

/* Stops at one that has to wait, unless `is_forced`. */
static void deliver_from(struct held_samples *held, const struct process *process, bool is_forced)
{
	for (struct queue *queue; (queue = queue_of(held, process));) {
		const struct held_sample *first = STAILQ_FIRST(&queue->samples);
		struct sample sample;
		bool is_whole = sample_parse(first->record, first->size, &sample);

		if (is_whole && !is_forced && monotonic_ns() - first->held_at < MAX_HELD_NS &&
		    has_to_wait(held, process, &sample))
			return;

		AUTO_FREE struct held_sample *taken = take_first(held, queue);
		if (is_whole)
			held->deliver(held->context, &sample);
	}
}

static bool keep(struct held_samples *held, struct process *process, const struct sample *sample)
{
	size_t size = sample_size(sample);
	AUTO_FREE struct held_sample *copy =
		size && held->bytes + size <= MAX_HELD_BYTES ? malloc(sizeof(*copy) + size) : NULL;
	struct queue *queue = copy ? table_ensure(&held->queues, &process->space,
						  sizeof(process->space), sizeof(*queue))
				   : NULL;

	if (!queue)
		return false;
	if (process->held_count++ == 0) {
		queue->process = process;
		STAILQ_INIT(&queue->samples);
	}
	*copy = (struct held_sample){ .held_at = monotonic_ns(), .size = size };
	memcpy(copy->record, sample->head, size);
	held->bytes += size;
	STAILQ_INSERT_TAIL(&queue->samples, copy, link);
	copy = NULL;
	return true;
}

/* A sample behind others is tried too, so that what it lacks is read along with what they do. */
void held_samples_add(struct held_samples *held, struct process *process,
		      const struct sample *sample)
{
	if ((has_to_wait(held, process, sample) || process->held_count) &&
	    keep(held, process, sample))
		return;
	deliver_from(held, process, true);
	held->deliver(held->context, sample);
}

void held_samples_retry(struct held_samples *held)
{
	table_for_each(struct queue, queue, &held->queues)
		deliver_from(held, queue->process, false);
}

void held_samples_flush(struct held_samples *held, const struct process *process)
{
	deliver_from(held, process, true);
}

void held_samples_clear(struct held_samples *held)
{
	for (struct queue *queue; (queue = table_first(&held->queues));)
		free(take_first(held, queue));
}
