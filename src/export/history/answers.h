#pragma once

/* The answers to the requests for the history. `errands` is NULL without an archive. */

#include "export/feed.h"
#include "export/history/errands.h"
#include "export/server.h"

extern const char *const history_chart_parameters[];
extern const char *const history_range_parameters[];

MUST_USE struct error *history_answer_page(struct response *response);

MUST_USE struct error *history_answer_chart(struct errands *errands, const struct request *request,
					    struct response *response);

/* Fills only the body. `format` is pprof or html. */
MUST_USE struct error *history_answer_range(struct errands *errands, const struct request *request,
					    const struct feed *feed, enum format format,
					    struct response *response);
