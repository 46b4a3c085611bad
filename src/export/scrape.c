#include "export/scrape.h"

#include <errno.h>

#include "export/protocol.h"
#include "export/series.h"
#include "format/pprof/wire.h"
#include "profile/groups.h"
#include "profile/shrink.h"
#include "profile/transfer.h"

/* Not service_name: the scraper's own label of that name would win over a sample's. */
#define LABEL_SERVICE "service"

/* Three quarters of Pyroscope's burst, since what does not fit cannot follow in another request. */
#define MAX_BYTES (PYROSCOPE_MAX_BYTES * 3 / 2)

/* The service, its workload, and those that series_keeps_label() allows. */
#define MAX_LABELS 16

struct error *scrape_parse_store(const char *text, enum scrape_store *store)
{
	if (!text)
		*store = SCRAPE_AS_IT_IS;
	else if (equals(text, pyroscope_protocol.name))
		*store = SCRAPE_FOR_PYROSCOPE;
	else if (equals(text, parca_protocol.name))
		*store = SCRAPE_FOR_PARCA;
	else
		return error_new(EINVAL, "give pyroscope or parca",
				 SCRAPE_PARAMETER ": '%s' is not known", text);
	return NULL;
}

static uint32_t relabel(struct transfer *transfer, const struct series *series, uint32_t set)
{
	struct label kept[MAX_LABELS] = { { LABEL_SERVICE, series->service, 0 } };
	size_t kept_count = 1;
	size_t count;
	const struct profile_label *labels = profile_labels(transfer->from, set, &count);

	for (enum workload_label i = 0; i < WORKLOAD_LABEL_COUNT; i++)
		kept[kept_count++] =
			(struct label){ workload_label_key(i), series->workload[i], 0 };
	for (size_t i = 0; i < count && kept_count < MAX_LABELS; i++) {
		const char *key = profile_string(transfer->from, (uint32_t)labels[i].key);
		const char *text = profile_string(transfer->from, labels[i].text);

		if (series_keeps_label(series, key, text))
			kept[kept_count++] = (struct label){ key, text, 0 };
	}
	return profile_intern_label_texts(transfer->to, kept, kept_count);
}

/* The location of a frame such as [service web], or 0 without memory. */
static uint32_t service_frame(struct profile *profile, const char *service)
{
	char *name;

	if (asprintf(&name, "[" LABEL_SERVICE " %s]", service) < 0)
		return 0;

	struct frame frame = frame_named(FRAME_MARKER, name);
	uint32_t stack = profile_intern_frames(profile, &frame, 1);
	free(name);
	return stack ? *profile_stack(profile, stack, &(size_t){ 0 }) : 0;
}

/* Parca keeps none of a sample's labels, but it can filter by a frame. */
static struct error *add_series(struct transfer *transfer, const struct series *series,
				enum scrape_store store)
{
	uint32_t root = 0;

	if (store == SCRAPE_FOR_PARCA && !(root = service_frame(transfer->to, series->service)))
		return error_oom();
	vector_for_each(ref, &series->samples) {
		const struct profile_sample *sample = ref->sample;
		uint32_t stack =
			root ? profile_intern_called_by(transfer->to,
							transfer_stack(transfer, sample->stack),
							&root, 1)
			     : subset_copy_stack(transfer, sample->stack, PYROSCOPE_MAX_DEPTH);
		uint32_t labels = relabel(transfer, series, sample->labels);

		TRY(profile_add_sample(transfer->to, stack, labels, sample->values));
	}
	return NULL;
}

static bool count_bytes(void *size, const WireProfile *part)
{
	*(size_t *)size += perftools__profiles__profile__get_packed_size(part);
	return true;
}

static struct error *check_for_pyroscope(const struct profile *profile, bool *fits)
{
	size_t size = 0;

	*fits = table_count(&profile->samples) <= PYROSCOPE_MAX_SAMPLES;
	if (*fits && !pprof_export(profile, count_bytes, &size))
		return error_oom();
	*fits &= size <= MAX_BYTES;
	return NULL;
}

static struct error *fit(struct profile **profile, const series_list *list, enum scrape_store store)
{
	struct profile *fitted = profile_new_blank();
	struct transfer transfer;

	if (!fitted)
		return error_oom();

	struct error *error =
		transfer_init(&transfer, fitted, *profile) ?: transfer_header(&transfer);
	vector_for_each(series, list)
		error = error ?: add_series(&transfer, series, store);
	transfer_clear(&transfer);
	if (!error && store == SCRAPE_FOR_PYROSCOPE)
		error = profile_shrink(&fitted, check_for_pyroscope);
	profile_free(error ? fitted : *profile);
	if (!error)
		*profile = fitted;
	return error;
}

struct error *scrape_fit(struct profile **profile, enum scrape_store store,
			 const struct service_naming *naming)
{
	series_list list = { 0 };

	if (store == SCRAPE_AS_IT_IS)
		return NULL;

	struct error *error = series_sort(*profile, naming, &list) ?: fit(profile, &list, store);
	/* Only the names of processes can be so many, and a joined series has none. */
	if (error && error->code == E2BIG) {
		error_free(error);
		vector_for_each(series, &list)
			series->is_joined = true;
		error = fit(profile, &list, store);
	}
	series_clear(&list);
	return error;
}
