#include "profile/prune.h"

#include "base/expression.h"
#include "profile/model.h"

/* What becomes of a location. */
struct cut {
	bool is_cut;
	uint32_t rest; /* a location of its frames outside the cut, or 0 if there are none */
};

struct pruner {
	struct profile *profile;
	struct expression *drop;
	struct expression *keep;
	bool *is_dropped; /* by function */
	struct cut *cuts; /* by location */
};

/* pprof matches a name up to its list of arguments. */
static size_t length_without_arguments(const char *name)
{
	const char *at = name;

	while (*at) {
		if (starts_with(at, "(anonymous namespace)") || starts_with(at, "operator()"))
			at = strchr(at, ')');
		else if (*at == '(')
			break;
		at++;
	}
	return (size_t)(at - name);
}

static struct error *matches(const struct expression *expression, const char *name, bool *is_match)
{
	return expression_matches(expression, name, length_without_arguments(name), is_match);
}

static struct error *judge_function(struct pruner *pruner, uint32_t id)
{
	const char *name =
		profile_string(pruner->profile, profile_function(pruner->profile, id)->name);
	bool is_kept = false;

	if (!*name)
		return NULL;
	name += *name == '.';
	TRY(matches(pruner->drop, name, &pruner->is_dropped[id]));
	if (pruner->is_dropped[id] && pruner->profile->keep_frames)
		TRY(matches(pruner->keep, name, &is_kept));
	pruner->is_dropped[id] &= !is_kept;
	return NULL;
}

static struct cut cut_location(const struct pruner *pruner, uint32_t id)
{
	const struct profile_location *old = profile_location(pruner->profile, id);
	size_t first_kept = old->line_count;

	while (first_kept && !pruner->is_dropped[old->lines[first_kept - 1].function])
		first_kept--;
	if (!first_kept || first_kept == old->line_count)
		return (struct cut){ .is_cut = first_kept };

	size_t size = (old->line_count - first_kept) * sizeof(old->lines[0]);
	AUTO_FREE struct profile_location *rest =
		profile_scratch(pruner->profile, 1, sizeof(*rest) + size);
	if (!rest)
		return (struct cut){ 0 };
	*rest = *old;
	rest->line_count -= (uint32_t)first_kept;
	memcpy(rest->lines, old->lines + first_kept, size);
	return (struct cut){ true, profile_intern_location(pruner->profile, rest) };
}

/* Matches at the outer end do not count, or nothing would be left of the stack. */
static uint32_t cut_stack(const struct pruner *pruner, uint32_t id)
{
	size_t depth;
	const uint32_t *locations = profile_stack(pruner->profile, id, &depth);
	size_t inner = depth;

	while (inner && pruner->cuts[locations[inner - 1]].is_cut)
		inner--;
	while (inner && !pruner->cuts[locations[inner - 1]].is_cut)
		inner--;
	if (!inner)
		return id;

	size_t count = depth - inner + 1;
	AUTO_FREE uint32_t *kept = profile_scratch(pruner->profile, count, sizeof(*kept));
	if (!kept)
		return 0;
	memcpy(kept, locations + inner - 1, count * sizeof(*kept));
	kept[0] = pruner->cuts[kept[0]].rest;
	return profile_intern_stack(pruner->profile, kept + !kept[0], count - !kept[0]);
}

static struct error *cut_samples(const struct pruner *pruner, const struct table *samples)
{
	table_for_each(struct profile_sample, sample, samples)
		TRY(profile_add_sample(pruner->profile, cut_stack(pruner, sample->stack),
				       sample->labels, sample->values));
	return NULL;
}

static struct error *prune(struct pruner *pruner)
{
	struct profile *profile = pruner->profile;
	uint32_t location_count = pool_count(&profile->locations);

	if (!pruner->is_dropped || !pruner->cuts)
		return error_oom();
	TRY(expression_new(profile_string(profile, profile->drop_frames), true, &pruner->drop));
	TRY(expression_new(profile_string(profile, profile->keep_frames), true, &pruner->keep));
	for (uint32_t id = 1; id <= pool_count(&profile->functions); id++)
		TRY(judge_function(pruner, id));
	for (uint32_t id = 1; id <= location_count; id++)
		pruner->cuts[id] = cut_location(pruner, id);

	struct table samples = profile->samples;
	profile->samples = (struct table){ 0 };
	profile->drop_frames = profile->keep_frames = 0;

	struct error *error = cut_samples(pruner, &samples);
	table_clear(&samples);
	return error;
}

struct error *profile_prune(struct profile *profile)
{
	struct pruner pruner = { .profile = profile };

	if (!profile->drop_frames)
		return NULL;
	pruner.is_dropped = calloc(pool_count(&profile->functions) + 1, sizeof(bool));
	pruner.cuts = calloc(pool_count(&profile->locations) + 1, sizeof(struct cut));

	struct error *error = prune(&pruner);
	expression_free(pruner.drop);
	expression_free(pruner.keep);
	free(pruner.is_dropped);
	free(pruner.cuts);
	return error;
}
