#include "cli/convert_range.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/moment_words.h"
#include "cli/messages.h"

#define MEMBER(name) .member = offsetof(struct range_settings, name)

const struct flag_group range_flags = {
	.title = "Range, in a directory that serve wrote",
	.flags =
		(const struct flag[]){
			{ "since", 0, "WHEN",
			  "read from this time on: 14:05, '2026-01-31 14:05', RFC 3339 or -10m",
			  flag_set_text, MEMBER(since) },
			{ "until", 0, "WHEN",
			  "read up to this time, or for a length such as +5m; the same time as the "
			  "start means all of that minute",
			  flag_set_text, MEMBER(until) },
			{ "base-since", 0, "WHEN", "compare with the range that starts then",
			  flag_set_text, MEMBER(base_since) },
			{ "base-until", 0, "WHEN",
			  "where that range ends (default: where the other starts)", flag_set_text,
			  MEMBER(base_until) },
			{ 0 },
		},
};

/* Without quotes, the rest of a time that has spaces is taken for a file. */
static struct error *check_quotes(const char *time, const struct operands *operands)
{
	vector_for_each(word, &operands->words) {
		char joined[MAX_RANGE_TEXT];

		if (!time || access(*word, F_OK) == 0)
			continue;
		snprintf(joined, sizeof(joined), "%s %s", time, *word);

		struct error *error = moment_words_read(joined, &(struct moment_words){ 0 });
		if (!error)
			return error_new(EINVAL, "put quotes around a time that has spaces",
					 "'%s' is no file, but seems to belong to the time '%s'",
					 *word, time);
		error_free(error);
	}
	return NULL;
}

struct error *range_settings_complete(struct range_settings *settings,
				      const struct operands *operands, bool is_one_archive)
{
	struct time_range *range = &settings->range;
	struct time_range *base = &settings->base_range;
	int64_t now = (int64_t)clock_ns(CLOCK_REALTIME);
	const char *const times[] = { settings->since, settings->until, settings->base_since,
				      settings->base_until };
	char text[MAX_RANGE_TEXT];

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		TRY(check_quotes(times[i], operands));
	TRY(time_ranges_parse(&(struct typed_range){ settings->since, settings->until, "--since",
						     "--until", .now = now },
			      &(struct typed_range){ settings->base_since, settings->base_until,
						     "--base-since", "--base-until", .now = now },
			      is_one_archive, range, base));
	if (!is_one_archive || !(settings->base_since || settings->base_until))
		return NULL;

	struct time_range both = { MAX(range->since, base->since), MIN(range->until, base->until) };
	if (both.since < both.until)
		say("warning: what was recorded %s is on both sides", time_range_spell(text, both));
	return NULL;
}
