#include "native/code_site.h"

#include "base/clock.h"

/* A real rule takes microseconds. A crafted file can make each take milliseconds, and a crafted
 * stack can ask for thousands. */
#define MAX_DECODING_NS (200 * NS_PER_MS)

const struct unwind_rule *site_finder_decode(struct site_finder *finder, struct cfi *cfi,
					     uint64_t address, bool is_return)
{
	uint64_t now = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!finder->deadline)
		finder->deadline = now + MAX_DECODING_NS;
	finder->is_exhausted = now > finder->deadline;
	return finder->is_exhausted ? NULL : cfi_rule_at(cfi, address, is_return);
}
