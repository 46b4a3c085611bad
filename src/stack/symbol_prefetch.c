#include "stack/symbol_prefetch.h"

#include <pthread.h>
#include <sched.h>

#define MAX_HELPERS 3

struct prefetch {
	const struct sites *sites;
	VECTOR(site_id) firsts; /* one for each module */
	size_t taken_count;
};

static void prefetch_module(const struct sites *sites, site_id first)
{
	struct native_name names[MAX_INLINE_DEPTH];

	for (site_id id = first; id; id = sites_get(sites, id)->next_unnamed) {
		const struct site *site = sites_get(sites, id);

		if (!site->frames)
			modules_name_address(sites->modules, site->module, site->address, names);
	}
}

static void *prefetch_next(void *context)
{
	struct prefetch *prefetch = context;

	for (;;) {
		size_t index = __atomic_fetch_add(&prefetch->taken_count, 1, __ATOMIC_RELAXED);

		if (index >= prefetch->firsts.count)
			return NULL;
		prefetch_module(prefetch->sites, prefetch->firsts.items[index]);
	}
}

static size_t count_cpus(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
								    : MAX_HELPERS + 1;
}

void sites_prefetch_symbols(struct sites *sites)
{
	struct prefetch prefetch = { .sites = sites };
	pthread_t helpers[MAX_HELPERS];
	size_t helper_count = 0;

	table_for_each(site_id, first, &sites->first_unnamed) {
		if (!vector_push(&prefetch.firsts, *first))
			break;
	}

	size_t hands = MIN(count_cpus(), prefetch.firsts.count);
	while (helper_count < MAX_HELPERS && helper_count + 1 < hands &&
	       pthread_create(&helpers[helper_count], NULL, prefetch_next, &prefetch) == 0)
		helper_count++;
	if (helper_count)
		prefetch_next(&prefetch);
	while (helper_count)
		pthread_join(helpers[--helper_count], NULL);
	vector_free(&prefetch.firsts);
}
