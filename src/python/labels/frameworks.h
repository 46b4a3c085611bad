#pragma once

/* The table of where frameworks and servers keep the request that they are serving, and of how
 * asyncio passes on that a piece of work is done. Each row is a rule as --label-from takes them. */

#include "bpf/python/labels/types.h"

enum request_part {
	REQUEST_PATH, /* or the whole name, as a test has one */
	REQUEST_METHOD,
	REQUEST_TEMPLATE,
	REQUEST_PREFIX, /* under which the application is mounted */
};

enum request_form {
	REQUEST_NAME,
	REQUEST_WSGI, /* its paths have a character for each byte */
	REQUEST_HTTP,
};

/* What a variable holds. Each part continues the variable's path, unless it begins with a letter.
 */
struct request_holder {
	enum request_form form;
	const char *parts[PY_MAX_PARTS];
};

struct framework_row {
	const char *function;
	const char *variable; /* with a path */
	const struct request_holder *holder;
};

/* Both end with a zeroed row. Earlier rows come before later ones, wherever their frames are. */
extern const struct framework_row request_rows[];

/* These lead to a future, or to its callback, and have no holder. */
extern const struct framework_row link_rows[];

/* More of those: the closures that pass the end of one future on to another, which also lead from
 * a suspended task to its parent. */
extern const struct framework_row relay_rows[];

/* The future on which a task group's owner waits, at the end of its block. */
#define GROUP_FUTURE "_on_completed_fut"
