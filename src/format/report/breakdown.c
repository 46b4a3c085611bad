#include "format/report/breakdown.h"

#include <stdio.h>

/* In percent of the whole. */
#define LEAST_SHARE 10
#define NEARLY_ALL 90
/* In bytes, for all but the first part of a list. */
#define ROOM_FOR_CALLS 44
#define ROOM_FOR_WORKS 64
#define MAX_PART_BYTES 160

bool breakdown_add(struct breakdown *breakdown, const char *name, double weight)
{
	double *sum = table_ensure(&breakdown->parts, name, strlen(name) + 1, sizeof(*sum));

	if (!sum)
		return false;
	*sum += weight;
	breakdown->total += weight;
	return true;
}

/* Continues `text`. The first part begins with `opening`; without one it is named however small. */
static void append_parts(char text[MAX_CALL_TEXT], const struct breakdown *breakdown, double whole,
			 const char *opening, size_t room)
{
	bool is_first = true;

	for (const double *weight = NULL; (weight = next_greatest(&breakdown->parts, weight));
	     is_first = false) {
		double share = whole > 0 ? 100 * *weight / whole : 100;
		const char *name = table_key(weight);
		char *end = strchr(text, '\0');

		if ((share < LEAST_SHARE && (!is_first || *opening)) ||
		    (!is_first && strlen(text) + strlen(name) > room))
			return;
		end += sprintf(end, "%s%.*s", is_first ? opening : ", ", MAX_PART_BYTES, name);
		if (share >= NEARLY_ALL)
			return;
		sprintf(end, " %.0f%%", MAX(share, 0));
	}
}

void breakdown_spell(const struct breakdown *breakdown, char text[MAX_CALL_TEXT])
{
	*text = '\0';
	append_parts(text, breakdown, breakdown->total, "", ROOM_FOR_WORKS);
}

bool line_causes_add(struct line_causes *causes, const struct blame *blame, double weight)
{
	const char *call = *blame->call || !blame->is_own ? blame->call : CALL_OF_NOTHING;
	bool is_said = !*blame->work || equals(blame->work, blame->is_own ? call : blame->library);

	return breakdown_add(&causes->calls, call, weight) &&
	       (is_said || breakdown_add(&causes->works, blame->work, weight));
}

void line_causes_spell(const struct line_causes *causes, char text[MAX_CALL_TEXT])
{
	*text = '\0';
	append_parts(text, &causes->calls, causes->calls.total, "", ROOM_FOR_CALLS);
	append_parts(text, &causes->works, causes->calls.total, *text ? ", incl. " : "incl. ",
		     ROOM_FOR_WORKS);
}

void line_causes_clear(struct line_causes *causes)
{
	breakdown_clear(&causes->calls);
	breakdown_clear(&causes->works);
}
