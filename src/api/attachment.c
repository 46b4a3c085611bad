#include "api/attachment.h"

#include <errno.h>

ASSERT_SAME_VALUE(STACKTAP_FRAMES_MIXED, FRAMES_MIXED);
ASSERT_SAME_VALUE(STACKTAP_FRAMES_ALL, FRAMES_ALL);
ASSERT_SAME_VALUE(STACKTAP_FRAMES_PYTHON, FRAMES_PYTHON);
ASSERT_SAME_VALUE(STACKTAP_FRAMES_NATIVE, FRAMES_NATIVE);
ASSERT_SAME_VALUE(STACKTAP_FRAMES_MANAGED, FRAMES_MANAGED);

static void keep_failure(void *context, pid_t pid, struct error *error)
{
	(void)pid;
	*(struct error **)context = error;
}

struct error *attachment_check_frames(enum stacktap_frames frames)
{
	return (unsigned int)frames > STACKTAP_FRAMES_MANAGED
		       ? error_new(EINVAL, NULL, "%d is not a value of enum stacktap_frames",
				   frames)
		       : NULL;
}

struct error *attachment_open(struct attachment *attachment, pid_t pid, enum stacktap_frames frames,
			      const struct capture_options *capture)
{
	struct collector_options options = { .capture = *capture, .labels = attachment->labels };
	struct error *refusal = NULL;

	if (pid <= 0)
		return error_new(EINVAL, NULL, "%d is not a process id", pid);
	TRY(attachment_check_frames(frames));
	if (!vector_push(&attachment->target.pids, pid))
		return error_oom();
	target_configure(&attachment->target, &options.capture);
	TRY(collector_open(&options, &attachment->collector));

	struct error *error =
		target_attach(&attachment->target, attachment->collector, keep_failure, &refusal);
	if (!refusal)
		return error;
	error_free(error);
	return refusal;
}

void attachment_clear(struct attachment *attachment)
{
	collector_free(TAKE(attachment->collector));
	label_rules_free(TAKE(attachment->labels));
	target_clear(&attachment->target);
}
