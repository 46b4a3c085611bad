#include "profile/thread_labels.h"

size_t thread_labels(const struct thread_identity *identity, struct label labels[MAX_THREAD_LABELS])
{
	const struct workload *workload = identity->workload;
	size_t count = 0;

	labels[count++] = (struct label){ LABEL_PID, NULL, identity->pid };
	labels[count++] = (struct label){ LABEL_TID, NULL, identity->tid };
	labels[count++] = (struct label){ LABEL_PROCESS, identity->process, 0 };
	labels[count++] = (struct label){ LABEL_THREAD, identity->thread, 0 };
	if (identity->executable && *identity->executable)
		labels[count++] = (struct label){ LABEL_EXECUTABLE, identity->executable, 0 };
	for (enum workload_label label = 0; workload && label < WORKLOAD_LABEL_COUNT; label++) {
		const char *text = workload_label_text(workload, label);

		if (*text)
			labels[count++] = (struct label){ workload_label_key(label), text, 0 };
	}
	return count;
}
