#include "process/containers/lookup.h"

#include "base/clock.h"
#include "process/containers/engines.h"

/* The first is the host's wherever the PID namespace is. The second serves with a volume. */
static const char *const roots[] = { "/proc/1/root", "/" };

static void run(struct job *job)
{
	struct name_lookup *lookup = (struct name_lookup *)job;
	uint64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct host_files host;

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		if (!host_files_open(&host, roots[i], lookup->owner))
			continue;
		kubernetes_read_names(&host, &lookup->questions);
		docker_read_names(&host, &lookup->questions);
		podman_read_names(&host, &lookup->questions);
		close(host.root_fd);
	}
	podman_ask_monitors(lookup->owner, &lookup->questions);
	lookup->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

static void discard(struct job *job)
{
	vector_free(&((struct name_lookup *)job)->questions);
	free(job);
}

struct name_lookup *name_lookup_new(uid_t owner)
{
	struct name_lookup *lookup = malloc(sizeof(*lookup));

	if (lookup)
		*lookup = (struct name_lookup){ .job = { run, discard }, .owner = owner };
	return lookup;
}
