#include "export/history/upkeep.h"

#include "base/clock.h"

/* A chart has then at most this much to catch up on. */
#define PERIOD_NS (300 * NS_PER_SECOND)
/* Files that were there before are worked off this much at a time. */
#define READING_NS NS_PER_SECOND

static struct error *summarize(struct errand *errand, const struct history_source *source)
{
	(void)errand;
	summary_cache_forget_before(source->cache, source->listing.starts.count
							   ? source->listing.starts.items[0]
							   : TIME_NO_END);
	return survey_prepare(source, TIME_RANGE_ALL, SIZE_MAX, &(uint64_t){ READING_NS });
}

void upkeep_tend(struct upkeep *upkeep, struct errands *errands)
{
	uint64_t now = monotonic_ns();
	struct errand *errand =
		upkeep->due_at && now >= upkeep->due_at ? malloc(sizeof(*errand)) : NULL;

	if (errand) {
		*errand = (struct errand){ .work = summarize };
		errand_start(errands, errand);
	}
	if (now >= upkeep->due_at)
		upkeep->due_at = now + PERIOD_NS;
}
