#include "process/file_locks.h"

#define LOCK_HEADING "\nlock:\t"
#define POSITION_HEADING "pos:\t"

/* As in "1: POSIX  ADVISORY  WRITE 123 08:01:456 0 EOF". */
struct held_lock {
	const char *text; /* from after the number, up to the line's end */
	char kind[8];
	char access[8];
	char first[24];
	char last[24];
};

static int64_t range_start(const struct open_file *file, const struct flock *range,
			   const char *facts)
{
	uint64_t base = range->l_whence == SEEK_END ? file->size : 0;

	if (range->l_whence == SEEK_CUR && starts_with(facts, POSITION_HEADING))
		base = strtoull(facts + strlen(POSITION_HEADING), NULL, 10);
	return (int64_t)(base + (uint64_t)range->l_start);
}

bool lock_request_read(pid_t pid, const struct open_file *file, const struct call_needs *needs,
		       struct lock_request *request)
{
	*request = (struct lock_request){ needs->kind, needs->descriptors->is_for_writing,
					  pid,         0,
					  INT64_MAX,   descriptor_read_facts(file->tid, file->fd) };
	if (!request->own_locks || needs->kind == NEEDS_FLOCK)
		return request->own_locks != NULL;

	/* A negative length counts backwards, and 0 has no end. */
	uint64_t start = (uint64_t)range_start(file, &needs->range, request->own_locks);
	int64_t length = needs->range.l_len;
	request->first = (int64_t)(start + (uint64_t)MIN(length, 0));
	if (length)
		request->last = (int64_t)(start + (uint64_t)MAX(length, 0) - 1);
	return true;
}

/* A lock of an open file shows alike in every descriptor that shares that. */
static bool is_requesters_own(const struct lock_request *request, const struct held_lock *lock,
			      pid_t holder)
{
	if (request->kind == NEEDS_PROCESS_RANGE)
		return equals(lock->kind, "POSIX") && holder == request->pid;
	return equals(lock->kind, "OFDLCK") &&
	       memmem(request->own_locks, strlen(request->own_locks), lock->text,
		      strcspn(lock->text, "\n") + 1);
}

static bool conflicts(const struct lock_request *request, const struct held_lock *lock,
		      pid_t holder)
{
	if (!request->is_exclusive && !equals(lock->access, "WRITE"))
		return false;
	if (request->kind == NEEDS_FLOCK)
		return equals(lock->kind, "FLOCK");
	return (equals(lock->kind, "POSIX") || equals(lock->kind, "OFDLCK")) &&
	       strtoll(lock->first, NULL, 10) <= request->last &&
	       (equals(lock->last, "EOF") || strtoll(lock->last, NULL, 10) >= request->first) &&
	       !is_requesters_own(request, lock, holder);
}

bool lock_request_is_blocked_by(const struct lock_request *request, const struct open_file *other)
{
	AUTO_FREE char *facts = descriptor_read_facts(other->tid, other->fd);

	for (const char *line = facts; line && (line = strstr(line, LOCK_HEADING));) {
		line += strlen(LOCK_HEADING);

		struct held_lock lock = { .text = line + strcspn(line, " ") };
		if (sscanf(lock.text, "%7s %*s %7s %*s %*s %23s %23s", lock.kind, lock.access,
			   lock.first, lock.last) == 4 &&
		    conflicts(request, &lock, other->pid))
			return true;
	}
	return false;
}

void lock_request_clear(struct lock_request *request)
{
	free(TAKE(request->own_locks));
}
