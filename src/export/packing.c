#include "export/packing.h"

#include "base/clock.h"

/* One series on its way into shipments. */
struct packer {
	const struct packing *packing;
	struct outbox *outbox;
	const struct series *series;
	const struct profile *profile;
	struct shipment shipment;
	int64_t part_count;
};

static const char *profile_name(const struct profile *profile)
{
	const char *type = profile_default_type_name(profile);

	if (equals(type, "cpu"))
		return "process_cpu";
	return starts_with(type, "gil_") ? "gil" : type;
}

/* NULL for a label that is not sent. One of the user's takes the place of its namesake. */
static const char *name_in_store(const struct packing *packing, const char *key)
{
	const char *name = packing->protocol->label_name ? packing->protocol->label_name(key) : key;

	return name && !user_labels_have(packing->labels, name) ? name : NULL;
}

static void add_label(struct packer *packer, const char *name, const char *value)
{
	struct shipment *shipment = &packer->shipment;

	if (name && *value && shipment->label_count < MAX_SHIPMENT_LABELS)
		shipment->labels[shipment->label_count++] = (struct shipment_label){ name, value };
}

static void add_own_label(struct packer *packer, const char *key, const char *value)
{
	add_label(packer, name_in_store(packer->packing, key), value);
}

static void add_series_labels(struct packer *packer)
{
	add_own_label(packer, LABEL_PROFILE_NAME, profile_name(packer->profile));
	add_own_label(packer, LABEL_SERVICE_NAME, packer->series->service);
	for (enum workload_label i = 0; i < WORKLOAD_LABEL_COUNT; i++)
		add_own_label(packer, workload_label_key(i), packer->series->workload[i]);
	vector_for_each(label, packer->packing->labels)
		add_label(packer, label->name, label->value);
}

static bool drops_label(const void *context, const char *key, const char *text)
{
	const struct packer *packer = context;
	const struct packing *packing = packer->packing;

	if (label_is_of_workload(key) || !name_in_store(packing, key))
		return true;
	return !packing->keeps_threads && !series_keeps_label(packer->series, key, text);
}

static bool drops_any_label(const void *context, const char *key, const char *text)
{
	(void)context, (void)key, (void)text;
	return true;
}

static size_t weigh(const struct packer *packer, const struct profile *part)
{
	const struct protocol *protocol = packer->packing->protocol;
	const struct shipment *shipment = &packer->shipment;
	size_t size = bytes_unzipped_size(&shipment->pprof);

	for (size_t i = 0; i < shipment->label_count; i++)
		size += strlen(shipment->labels[i].name) + strlen(shipment->labels[i].value);
	return size * (protocol->count_profiles ? protocol->count_profiles(part) : 1);
}

/* Leaves the parcel's bytes empty if the part is too much for one request and can be divided. */
static struct error *encode_part(struct packer *packer, struct profile *part, bool is_divisible,
				 struct parcel *parcel)
{
	const struct protocol *protocol = packer->packing->protocol;
	struct error *error = NULL;

	if (table_count(&part->samples) > protocol->max_samples)
		return NULL;
	/* A store may take two profiles of one series and one millisecond for copies. */
	part->time_ns += packer->part_count * (int64_t)NS_PER_MS;
	if (protocol->types_by_period && equals(profile_name(part), "gil"))
		part->period_type.type = profile_intern_string(part, "gil");
	TRY(profile_check(part));
	TRY(bytes_from_profile(FORMAT_PPROF, part, NULL, &packer->shipment.pprof));
	parcel->weight = weigh(packer, part);
	if (parcel->weight <= protocol->max_bytes || !is_divisible)
		error = shipment_pack(&packer->shipment, &parcel->bytes);
	free(TAKE(packer->shipment.pprof.data));
	return error;
}

static struct error *post_samples(struct packer *packer, const struct subset_rules *rules,
				  const struct sample_ref *samples, size_t count)
{
	struct parcel parcel = { .time_ns = packer->profile->time_ns };
	struct profile *part;

	TRY(subset_make(packer->profile, samples, count, rules, &part));

	struct error *error = encode_part(packer, part, count > 1, &parcel);
	profile_free(part);
	TRY(error);
	if (!parcel.bytes.data) {
		TRY(post_samples(packer, rules, samples, count / 2));
		return post_samples(packer, rules, samples + count / 2, count - count / 2);
	}
	packer->part_count++;
	return outbox_post(packer->outbox, parcel);
}

/* The samples have equal labels, which move to the shipment. */
static struct error *post_label_set(struct packer packer, const struct sample_ref *samples,
				    size_t count)
{
	const struct profile *profile = packer.profile;
	size_t label_count;
	const struct profile_label *labels =
		profile_labels(profile, samples->sample->labels, &label_count);

	for (size_t i = 0; i < label_count; i++)
		add_own_label(&packer, profile_string(profile, (uint32_t)labels[i].key),
			      profile_string(profile, labels[i].text));
	return post_samples(&packer, &(struct subset_rules){ .drops_label = drops_any_label },
			    samples, count);
}

static int by_labels(const void *left_ref, const void *right_ref)
{
	uint32_t left = ((const struct sample_ref *)left_ref)->sample->labels;
	uint32_t right = ((const struct sample_ref *)right_ref)->sample->labels;

	return (left > right) - (left < right);
}

/* Makes a series of each set of labels that the rules leave on the samples. */
static struct error *post_by_labels(struct packer packer, const struct subset_rules *rules)
{
	const sample_list *all = &packer.series->samples;
	sample_list samples = { 0 };
	struct profile *profile;

	TRY(subset_make(packer.profile, all->items, all->count, rules, &profile));
	packer.profile = profile;

	struct error *error = subset_list_all(profile, &samples);
	vector_sort(&samples, by_labels);
	for (size_t start = 0, end = 0; !error && start < samples.count; start = end) {
		while (end < samples.count &&
		       !by_labels(&samples.items[start], &samples.items[end]))
			end++;
		error = post_label_set(packer, samples.items + start, end - start);
	}
	vector_free(&samples);
	profile_free(profile);
	return error;
}

static struct error *post_series(struct packer *packer)
{
	const struct protocol *protocol = packer->packing->protocol;
	const sample_list *samples = &packer->series->samples;
	struct subset_rules rules = { drops_label, packer, protocol->max_depth };

	add_series_labels(packer);
	return protocol->ignores_sample_labels
		       ? post_by_labels(*packer, &rules)
		       : post_samples(packer, &rules, samples->items, samples->count);
}

struct error *packing_post(const struct packing *packing, const struct profile *profile,
			   struct outbox *outbox)
{
	series_list list = { 0 };
	struct error *error = series_sort(profile, &packing->naming, &list);

	vector_for_each(series, &list) {
		struct packer packer = { packing, outbox, series, .profile = profile };

		error = error ?: post_series(&packer);
	}
	series_clear(&list);
	return error;
}
