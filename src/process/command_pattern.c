#include "process/command_pattern.h"

#include <errno.h>
#include <regex.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/command_line.h"
#include "process/procfs.h"
#include "process/worker.h"

#define READ_TIMEOUT_NS NS_PER_SECOND
#define MAX_ANCESTORS 64

struct command_pattern {
	regex_t compiled;
	pid_list own_line; /* this process, and the ancestors that were given the expression */
	struct worker *worker;
};

struct reading_job {
	struct job job;
	pid_t pid;
	char *line;
};

static void run_reading(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;
	pid_list threads = { 0 };

	job->line = command_line_read(job->pid);
	/* A first thread that has ended shows no words. */
	if (!job->line)
		error_free(procfs_list_threads(job->pid, &threads));
	for (size_t i = 1; i < threads.count && !job->line; i++)
		job->line = command_line_read(threads.items[i]);
	vector_free(&threads);

	AUTO_FREE char *name = job->line ? NULL : read_kernel_file(NULL, "/proc/%d/comm", job->pid);
	if (name && asprintf(&job->line, "[%.*s]", (int)strcspn(name, "\n"), name) < 0)
		job->line = NULL;
}

static void discard(struct job *job)
{
	free(((struct reading_job *)job)->line);
	free(job);
}

static char *read_in_worker(struct command_pattern *pattern, pid_t pid)
{
	struct reading_job *job = calloc(1, sizeof(*job));

	if (!job)
		return NULL;
	job->job = (struct job){ run_reading, discard };
	job->pid = pid;
	if (!worker_run(&pattern->worker, &job->job, READ_TIMEOUT_NS))
		return NULL;

	char *line = TAKE(job->line);
	discard(&job->job);
	return line;
}

static bool find_own_line(struct command_pattern *pattern, const char *expression)
{
	struct process_status status = { .parent = getpid() };

	while (pattern->own_line.count < MAX_ANCESTORS && procfs_status(status.parent, &status)) {
		AUTO_FREE char *line = command_line_read(status.pid);
		const char *flag = line ? strstr(line, "--match") : NULL;

		if (status.pid != getpid() && !(flag && strstr(flag, expression)))
			break;
		if (!vector_push(&pattern->own_line, status.pid))
			return false;
	}
	return true;
}

static struct error *compile(regex_t *compiled, const char *expression)
{
	int code = regcomp(compiled, expression, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	if (code == 0)
		return NULL;
	regerror(code, compiled, reason, sizeof(reason));
	return error_new(EINVAL, "write it as for grep -E", "'%s' is not a regular expression: %s",
			 expression, reason);
}

struct error *command_pattern_new(const char *expression, struct command_pattern **out)
{
	AUTO_FREE struct command_pattern *pattern = calloc(1, sizeof(*pattern));
	AUTO_FREE char *anchored = NULL;

	if (!pattern)
		return error_oom();
	TRY(compile(&pattern->compiled, expression));
	regfree(&pattern->compiled);

	/* A search from each position would take the square of a long line's length. */
	if (asprintf(&anchored, "^.*(%s)", expression) < 0) {
		anchored = NULL;
		return error_oom();
	}
	TRY(compile(&pattern->compiled, anchored));
	if (!find_own_line(pattern, expression)) {
		command_pattern_free(TAKE(pattern));
		return error_oom();
	}
	*out = TAKE(pattern);
	return NULL;
}

void command_pattern_free(struct command_pattern *pattern)
{
	if (!pattern)
		return;
	regfree(&pattern->compiled);
	vector_free(&pattern->own_line);
	worker_free(pattern->worker);
	free(pattern);
}

bool command_pattern_matches(struct command_pattern *pattern, pid_t pid)
{
	vector_for_each(own, &pattern->own_line) {
		if (*own == pid)
			return false;
	}

	AUTO_FREE char *line = read_in_worker(pattern, pid);
	return line && regexec(&pattern->compiled, line, 0, NULL, 0) == 0;
}
