#include "profile/thread_labels.h"

size_t thread_labels(const struct thread_identity *identity, struct label labels[MAX_THREAD_LABELS])
{
	const struct workload *workload = identity->workload;
	size_t count = 0;

	labels[count++] = (struct label){ "pid", NULL, identity->pid };
	labels[count++] = (struct label){ "tid", NULL, identity->tid };
	labels[count++] = (struct label){ "process", identity->process, 0 };
	labels[count++] = (struct label){ "thread", identity->thread, 0 };
	if (workload && *workload->container)
		labels[count++] = (struct label){ "container", workload->container, 0 };
	if (workload && *workload->pod)
		labels[count++] = (struct label){ "pod", workload->pod, 0 };
	if (workload && *workload->unit)
		labels[count++] = (struct label){ "unit", workload->unit, 0 };
	return count;
}
