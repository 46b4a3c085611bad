#pragma once

/* A breakdown is a weight in named parts, such as the calls that a line's time went into. */

#include "base/table.h"
#include "shape/blame.h"

/* A zeroed one is empty. */
struct breakdown {
	struct table parts; /* doubles, by a name with its NUL */
	double total;
};

MUST_USE bool breakdown_add(struct breakdown *breakdown, const char *name, double weight);

/* The greatest parts in a few words, as "pandas 70%, json 25%". */
void breakdown_spell(const struct breakdown *breakdown, char text[MAX_CALL_TEXT]);

static inline void breakdown_clear(struct breakdown *breakdown)
{
	table_clear(&breakdown->parts);
}

/* What a line's time went into. A zeroed one is empty. */
struct line_causes {
	struct breakdown calls; /* all of it */
	struct breakdown works; /* what of that was spent in the collector or the kernel */
};

MUST_USE bool line_causes_add(struct line_causes *causes, const struct blame *blame, double weight);

/* As "loads (json) 70%, the line itself 25%, incl. [gc] 40%". */
void line_causes_spell(const struct line_causes *causes, char text[MAX_CALL_TEXT]);

void line_causes_clear(struct line_causes *causes);
