#pragma once

/* A scraper hands its store a profile whole, as one series. The parameter `store` asks for one that
 * the store will take, and in which it can still tell the services apart. */

#include "profile/service.h"

#define SCRAPE_PARAMETER "store"

enum scrape_store {
	SCRAPE_AS_IT_IS,
	SCRAPE_FOR_PYROSCOPE,
	SCRAPE_FOR_PARCA,
};

/* `text` is the parameter's value, or NULL. */
MUST_USE struct error *scrape_parse_store(const char *text, enum scrape_store *store);

/* Replaces `*profile`, with its totals unchanged. After an error it is as it was. */
MUST_USE struct error *scrape_fit(struct profile **profile, enum scrape_store store,
				  const struct service_naming *naming);
