#include "profile/snapshot.h"

const python_locals *snapshot_locals(const struct thread_snapshot *thread,
				     const struct frame *frame)
{
	if (frame->kind != FRAME_PYTHON || frame->address - 1 >= thread->locals.count)
		return NULL;

	const python_locals *locals = &thread->locals.items[frame->address - 1];
	return locals->count ? locals : NULL;
}

struct error *snapshot_add_failure(struct snapshot *snapshot, pid_t pid, const char *cause)
{
	struct process_snapshot process = { .pid = pid, .error = strdup(cause) };

	if (process.error && vector_push(&snapshot->processes, process))
		return NULL;
	free(process.error);
	return error_oom();
}

void thread_snapshot_clear(struct thread_snapshot *thread)
{
	vector_for_each(locals, &thread->locals)
		python_locals_clear(locals);
	vector_free(&thread->locals);
	vector_free(&thread->frames);
	free(thread->call.object);
	free(thread->name);
}

void snapshot_clear(struct snapshot *snapshot)
{
	vector_for_each(process, &snapshot->processes) {
		vector_for_each(thread, &process->threads)
			thread_snapshot_clear(thread);
		vector_free(&process->threads);
		python_tasks_clear(&process->tasks);
		free(process->command);
		free(process->error);
	}
	vector_free(&snapshot->processes);
	pool_clear(&snapshot->names);
}
