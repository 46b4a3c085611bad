#include "collect/scope.h"

#include <errno.h>

#include "base/clock.h"
#include "process/cgroups.h"

/* Servers give themselves and their workers another command line soon after they start. */
#define SECOND_LOOK_NS NS_PER_SECOND
#define MIN_SWEEP_INTERVAL_NS NS_PER_SECOND

struct candidate {
	uint64_t second_look_at;
	bool wants_first_look;
};

struct scope {
	struct programs *programs;
	struct processes *processes;
	const struct logger *logger;
	int cgroup_fd;
	struct command_pattern *pattern;
	struct table candidates; /* by process id */
	uint64_t swept_at;
	bool wants_sweep;
};

static struct error *list(const struct scope *scope, pid_list *ids)
{
	return scope->cgroup_fd >= 0 ? cgroup_list_processes(scope->cgroup_fd, ids)
				     : procfs_list_processes(ids);
}

static bool matches(struct scope *scope, pid_t pid)
{
	return !scope->pattern || command_pattern_matches(scope->pattern, pid);
}

static bool admit(struct scope *scope, pid_t pid)
{
	if (processes_by_pid(scope->processes, pid) || !matches(scope, pid) ||
	    !processes_attach_found(scope->processes, pid))
		return false;
	/* BPF drops it at its next exec, but one may have come just before it was attached. */
	if (matches(scope, pid))
		return true;
	processes_detach(scope->processes, pid);
	return false;
}

static int compare_ids(const void *left, const void *right)
{
	return *(const pid_t *)left - *(const pid_t *)right;
}

/* BPF sees a process leave only once it is attached. */
static struct error *detach_departed(struct scope *scope, pid_list *attached)
{
	pid_list present = { 0 };
	size_t kept = 0;
	struct error *error = list(scope, &present);

	vector_sort(&present, compare_ids);
	for (size_t i = 0; !error && i < attached->count; i++) {
		pid_t pid = attached->items[i];

		if (present.count &&
		    bsearch(&pid, present.items, present.count, sizeof(pid), compare_ids))
			attached->items[kept++] = pid;
		else
			processes_detach(scope->processes, pid);
	}
	if (!error)
		attached->count = kept;
	vector_free(&present);
	return error;
}

static struct error *sweep(struct scope *scope, pid_list *attached)
{
	pid_list ids = { 0 };
	struct error *error = list(scope, &ids);

	for (size_t i = 0; !error && i < ids.count; i++) {
		if (admit(scope, ids.items[i]) && !vector_push(attached, ids.items[i]))
			error = error_oom();
	}
	vector_free(&ids);
	scope->swept_at = monotonic_ns();
	return error || scope->cgroup_fd < 0 ? error : detach_departed(scope, attached);
}

static struct error *start(struct scope *scope, const struct scope_options *options,
			   pid_list *attached)
{
	uint64_t cgroup = 0;

	if (options->pattern)
		TRY(command_pattern_new(options->pattern, &scope->pattern));
	if (options->cgroup)
		TRY(cgroup_open(options->cgroup, &scope->cgroup_fd, &cgroup));
	programs_open_scope(scope->programs, cgroup);
	return sweep(scope, attached);
}

struct error *scope_open(const struct scope_options *options, pid_list *attached,
			 struct scope **out)
{
	struct scope *scope = calloc(1, sizeof(*scope));

	if (!scope)
		return error_oom();
	scope->programs = options->programs;
	scope->processes = options->processes;
	scope->logger = options->logger;
	scope->cgroup_fd = -1;

	struct error *error = start(scope, options, attached);
	if (error)
		scope_free(scope);
	else
		*out = scope;
	return error;
}

void scope_free(struct scope *scope)
{
	if (!scope)
		return;
	close_if_open(scope->cgroup_fd);
	command_pattern_free(scope->pattern);
	table_clear(&scope->candidates);
	free(scope);
}

void scope_on_change(struct scope *scope, const struct process_change *change)
{
	struct candidate *candidate;

	switch (change->type) {
	case CHANGE_CANDIDATE:
	case CHANGE_FORKED_CANDIDATE:
		candidate = table_ensure(&scope->candidates, &change->pid, sizeof(change->pid),
					 sizeof(*candidate));
		if (candidate)
			*candidate = (struct candidate){ change->time + SECOND_LOOK_NS,
							 change->type == CHANGE_CANDIDATE };
		break;
	case CHANGE_EXIT:
		candidate = table_find(&scope->candidates, &change->pid, sizeof(change->pid));
		if (candidate)
			table_remove(&scope->candidates, candidate);
		break;
	case CHANGE_LOST:
		scope->wants_sweep = true;
		break;
	default:
		break;
	}
}

/* After a loss, a candidate may have left the cgroup unseen, and others may have come. */
static void sweep_again(struct scope *scope)
{
	pid_list attached = { 0 };
	struct error *error = sweep(scope, &attached);

	if (error)
		log_detail(scope->logger, "%s", error->cause);
	error_free(error);
	vector_free(&attached);
	table_clear(&scope->candidates);
	scope->wants_sweep = false;
}

void scope_admit(struct scope *scope)
{
	uint64_t now = monotonic_ns();

	if (scope->wants_sweep) {
		if (now - scope->swept_at >= MIN_SWEEP_INTERVAL_NS)
			sweep_again(scope);
		return;
	}
	table_for_each(struct candidate, candidate, &scope->candidates) {
		bool is_last_look = now >= candidate->second_look_at;

		if (!is_last_look && !candidate->wants_first_look)
			continue;
		candidate->wants_first_look = false;
		if (admit(scope, *(const pid_t *)table_key(candidate)) || is_last_look)
			table_remove(&scope->candidates, candidate);
	}
}

bool scope_has_ended(const struct scope *scope)
{
	return scope->cgroup_fd >= 0 && cgroup_is_removed(scope->cgroup_fd);
}
