#include "export/recent.h"

#include "base/clock.h"
#include "profile/subset.h"

/* At either of these the newer half becomes the older one. */
#define HALF_SPAN_NS (150 * NS_PER_SECOND)
#define HALF_SAMPLES 10000

struct error *recent_add(struct recent *recent, const struct profile *interval)
{
	pthread_mutex_lock(&recent->lock);
	if (recent->newer && ((uint64_t)recent->newer->duration_ns >= HALF_SPAN_NS ||
			      table_count(&recent->newer->samples) >= HALF_SAMPLES)) {
		profile_free(recent->older);
		recent->older = TAKE(recent->newer);
	}

	struct error *error = subset_accumulate(&recent->newer, interval);
	pthread_mutex_unlock(&recent->lock);
	return error;
}

struct error *recent_copy(struct recent *recent, struct profile **out)
{
	struct profile *sum = NULL;
	struct error *error = NULL;

	pthread_mutex_lock(&recent->lock);
	if (recent->older)
		error = subset_accumulate(&sum, recent->older);
	if (recent->newer && !error)
		error = subset_accumulate(&sum, recent->newer);
	pthread_mutex_unlock(&recent->lock);

	if (error)
		profile_free(sum);
	else
		*out = sum;
	return error;
}

void recent_clear(struct recent *recent)
{
	profile_free(TAKE(recent->older));
	profile_free(TAKE(recent->newer));
}
