#pragma once

/* The parameters where and group-by, which mean in a request what their flags do. */

#include "export/server.h"
#include "shape/label_query.h"

/* For a route's list of parameters. */
#define QUERY_PARAMETERS REPEATABLE_PARAMETER, "group-by"

/* Adds to a query. Call query_clear() whatever this gives. `own_keys` are as for
 * query_check_recorded(). */
MUST_USE struct error *request_read_query(const struct request *request,
					  const char *const *own_keys, struct query *query);
