#pragma once

/* The table by request, with which a report begins if its samples have that label. */

#include "format/report/parts.h"

/* `tasks` is NULL unless the profile has such. With them, `threads` may be NULL. */
MUST_USE struct error *report_print_requests(const struct report *threads,
					     const struct report *tasks);
