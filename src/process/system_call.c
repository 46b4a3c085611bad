#include "process/system_call.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"

static const char *const names[] = {
#include "system_call_names.inc"
};

/* What a call waits on. All but the path are given by its first arguments. */
enum object_kind {
	ON_NOTHING,
	ON_DESCRIPTOR,
	ON_FUTEX,
	ON_POLL_LIST,
	ON_SELECT_SETS,
	ON_CHILD,
	ON_CHILD_BY_TYPE,
	ON_SECOND_PATH,
	ON_FIRST_PATH,
};

enum timeout_kind {
	NOT_SAID,
	NEVER,
	MILLISECONDS,
	TIMESPEC,
	TIMEVAL,
	TIMESPEC_BY_FLAG, /* absolute if the second argument says so */
	TIMESPEC_BY_OPERATION,
};

static const struct call_shape {
	int number;
	enum object_kind object;
	enum timeout_kind timeout;
	int timeout_argument;
} shapes[] = {
	{ SYS_futex, ON_FUTEX, TIMESPEC_BY_OPERATION, 3 },
	{ OLD_SYSTEM_CALL(poll), ON_POLL_LIST, MILLISECONDS, 2 },
	{ SYS_ppoll, ON_POLL_LIST, TIMESPEC, 2 },
	{ OLD_SYSTEM_CALL(select), ON_SELECT_SETS, TIMEVAL, 4 },
	{ SYS_pselect6, ON_SELECT_SETS, TIMESPEC, 4 },
	{ OLD_SYSTEM_CALL(epoll_wait), ON_DESCRIPTOR, MILLISECONDS, 3 },
	{ SYS_epoll_pwait, ON_DESCRIPTOR, MILLISECONDS, 3 },
	{ SYS_epoll_pwait2, ON_DESCRIPTOR, TIMESPEC, 3 },
	{ SYS_nanosleep, ON_NOTHING, TIMESPEC, 0 },
	{ SYS_clock_nanosleep, ON_NOTHING, TIMESPEC_BY_FLAG, 2 },
	{ SYS_rt_sigtimedwait, ON_NOTHING, TIMESPEC, 2 },
	{ SYS_semtimedop, ON_NOTHING, TIMESPEC, 3 },
	{ SYS_io_getevents, ON_NOTHING, TIMESPEC, 4 },
	{ SYS_wait4, ON_CHILD, NEVER, 0 },
	{ SYS_waitid, ON_CHILD_BY_TYPE, NEVER, 0 },
	{ SYS_flock, ON_DESCRIPTOR, NEVER, 0 },
	{ SYS_fcntl, ON_DESCRIPTOR, NEVER, 0 },
	{ OLD_SYSTEM_CALL(pause), ON_NOTHING, NEVER, 0 },
	{ SYS_rt_sigsuspend, ON_NOTHING, NEVER, 0 },
	{ SYS_semop, ON_NOTHING, NEVER, 0 },
};

/* A socket can have a timeout of its own, which these do not show. */
static const int descriptor_calls[] = {
	SYS_read,    SYS_write,     SYS_pread64,   SYS_pwrite64,   SYS_readv,    SYS_writev,
	SYS_preadv,  SYS_pwritev,   SYS_preadv2,   SYS_pwritev2,   SYS_recvfrom, SYS_sendto,
	SYS_recvmsg, SYS_sendmsg,   SYS_recvmmsg,  SYS_sendmmsg,   SYS_accept,   SYS_accept4,
	SYS_connect, SYS_fsync,     SYS_fdatasync, SYS_syncfs,     SYS_ioctl,    SYS_sendfile,
	SYS_splice,  SYS_ftruncate, SYS_fallocate, SYS_getdents64, SYS_fstat,    SYS_io_uring_enter,
};
static const int second_path_calls[] = { SYS_openat,   SYS_openat2,  SYS_newfstatat, SYS_statx,
					 SYS_unlinkat, SYS_mkdirat,  SYS_faccessat,  SYS_faccessat2,
					 SYS_renameat, SYS_renameat2 };
static const int first_path_calls[] = { OLD_SYSTEM_CALL(open),   OLD_SYSTEM_CALL(stat),
					OLD_SYSTEM_CALL(lstat),  OLD_SYSTEM_CALL(access),
					OLD_SYSTEM_CALL(unlink), OLD_SYSTEM_CALL(mkdir),
					OLD_SYSTEM_CALL(rename), SYS_statfs };

struct reading {
	struct descriptor_namer *namer;
	struct memory memory;
	uint64_t arguments[6];
	FILE *stream;
	size_t listed_count;
	struct call_needs *needs;
};

static bool is_among(int number, const int *numbers, size_t count)
{
	while (count && numbers[count - 1] != number)
		count--;
	return count > 0;
}

static struct call_shape shape_of(int number)
{
	struct call_shape shape = { .number = number };

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		if (shapes[i].number == number)
			return shapes[i];
	}
	if (is_among(number, descriptor_calls, ARRAY_SIZE(descriptor_calls)))
		shape.object = ON_DESCRIPTOR;
	else if (is_among(number, second_path_calls, ARRAY_SIZE(second_path_calls)))
		shape.object = ON_SECOND_PATH;
	else if (is_among(number, first_path_calls, ARRAY_SIZE(first_path_calls)))
		shape.object = ON_FIRST_PATH;
	return shape;
}

static void list_descriptor(struct reading *reading, int fd)
{
	if (fd < 0 || reading->listed_count++ >= MAX_LISTED_DESCRIPTORS)
		return;
	fputs(reading->listed_count > 1 ? ", " : "", reading->stream);
	if (reading->memory.remains)
		fprintf(reading->stream, "fd %d", fd);
	else
		descriptor_print(reading->namer, reading->memory.tid, fd, reading->stream);
}

/* A descriptor that is awaited both ways, or neither, is left out, and so voids the list. */
static void need_descriptor(struct reading *reading, int fd, bool reads, bool writes)
{
	struct call_needs *needs = reading->needs;

	if (fd >= 0 && reads != writes && needs->descriptor_count < MAX_LISTED_DESCRIPTORS)
		needs->descriptors[needs->descriptor_count++] =
			(struct needed_descriptor){ fd, writes };
}

static void list_polled(struct reading *reading)
{
	struct pollfd entries[MAX_LISTED_DESCRIPTORS];
	size_t count = (uint32_t)reading->arguments[1];
	size_t fetched = MIN(count, ARRAY_SIZE(entries));

	if (!memory_read(&reading->memory, reading->arguments[0], entries,
			 fetched * sizeof(*entries)))
		return;
	for (size_t i = 0; i < fetched; i++) {
		list_descriptor(reading, entries[i].fd);
		need_descriptor(reading, entries[i].fd, entries[i].events & POLLIN,
				entries[i].events & POLLOUT);
	}
	if (count > fetched)
		reading->listed_count = count;
}

static void list_selected(struct reading *reading)
{
	size_t limit = MIN((uint32_t)reading->arguments[0], FD_SETSIZE);
	uint8_t sets[3][FD_SETSIZE / 8] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		if (reading->arguments[1 + i])
			memory_read(&reading->memory, reading->arguments[1 + i], sets[i],
				    (limit + 7) / 8);
	}
	for (size_t fd = 0; fd < limit; fd++) {
		if ((sets[0][fd / 8] | sets[1][fd / 8] | sets[2][fd / 8]) >> fd % 8 & 1)
			list_descriptor(reading, (int)fd);
		need_descriptor(reading, (int)fd, sets[0][fd / 8] >> fd % 8 & 1,
				sets[1][fd / 8] >> fd % 8 & 1);
	}
}

static void print_path(const struct reading *reading, uint64_t address)
{
	char path[PATH_MAX + 1] = { 0 };
	size_t on_page = PAGE_BYTES - address % PAGE_BYTES;

	if (memory_read(&reading->memory, address, path, on_page) && !memchr(path, 0, on_page))
		memory_read(&reading->memory, address + on_page, path + on_page,
			    PATH_MAX - on_page);
	fputs(path, reading->stream);
}

/* The id is in the target's own PID namespace. */
static void print_child(const struct reading *reading, pid_t child)
{
	if (child > 0)
		fprintf(reading->stream, "child %d", child);
	else
		fputs("any child", reading->stream);
}

static void print_object(struct reading *reading, enum object_kind kind)
{
	const uint64_t *arguments = reading->arguments;

	if (kind == ON_DESCRIPTOR)
		list_descriptor(reading, (int)arguments[0]);
	else if (kind == ON_FUTEX)
		fprintf(reading->stream, "0x%" PRIx64, arguments[0]);
	else if (kind == ON_POLL_LIST)
		list_polled(reading);
	else if (kind == ON_SELECT_SETS)
		list_selected(reading);
	else if (kind == ON_CHILD)
		print_child(reading, (pid_t)arguments[0]);
	else if (kind == ON_CHILD_BY_TYPE && (idtype_t)arguments[0] <= P_PID)
		print_child(reading, (idtype_t)arguments[0] == P_PID ? (pid_t)arguments[1] : 0);
	else if (kind == ON_FIRST_PATH || kind == ON_SECOND_PATH)
		print_path(reading, arguments[kind == ON_SECOND_PATH]);
	if (reading->listed_count > MAX_LISTED_DESCRIPTORS)
		fprintf(reading->stream, " and %zu more",
			reading->listed_count - MAX_LISTED_DESCRIPTORS);
}

static void need_file_lock(struct reading *reading, enum call_need kind, bool is_exclusive)
{
	reading->needs->kind = kind;
	need_descriptor(reading, (int)reading->arguments[0], !is_exclusive, is_exclusive);
}

/* A wait for a process group, or by a pidfd, is given no need. */
static void read_needs(struct reading *reading, int number)
{
	const uint64_t *arguments = reading->arguments;
	struct call_needs *needs = reading->needs;
	int first = (int)arguments[0];
	int second = (int)arguments[1];
	bool writes = number == SYS_write || number == SYS_writev;

	need_descriptor(reading, first, number == SYS_read || number == SYS_readv, writes);
	if (needs->descriptor_count && needs->descriptor_count == reading->listed_count) {
		needs->kind = NEEDS_DESCRIPTORS;
	} else if (number == SYS_wait4 && (first > 0 || first == -1)) {
		*needs = (struct call_needs){ NEEDS_CHILD, .child = MAX(first, 0) };
	} else if (number == SYS_waitid && (first == P_PID || first == P_ALL)) {
		*needs = (struct call_needs){ NEEDS_CHILD, .child = first == P_PID ? second : 0 };
	} else if (number == SYS_flock && second & (LOCK_SH | LOCK_EX)) {
		need_file_lock(reading, NEEDS_FLOCK, second & LOCK_EX);
	} else if (number == SYS_fcntl && (second == F_SETLKW || second == F_OFD_SETLKW) &&
		   memory_read(&reading->memory, arguments[2], &needs->range,
			       sizeof(needs->range))) {
		need_file_lock(reading,
			       second == F_SETLKW ? NEEDS_PROCESS_RANGE : NEEDS_OPEN_FILE_RANGE,
			       needs->range.l_type == F_WRLCK);
	}
}

static bool is_absolute(const struct reading *reading, enum timeout_kind kind)
{
	if (kind == TIMESPEC_BY_FLAG)
		return reading->arguments[1] & TIMER_ABSTIME;
	return kind == TIMESPEC_BY_OPERATION &&
	       ((int)reading->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT;
}

static bool stores_time_left(const struct reading *reading, const struct call_shape *shape)
{
	const uint64_t *timeout = &reading->arguments[shape->timeout_argument];
	bool is_sleep = shape->number == SYS_nanosleep || shape->number == SYS_clock_nanosleep;

	return is_sleep ? timeout[0] == timeout[1]
			: shape->object == ON_POLL_LIST || shape->object == ON_SELECT_SETS;
}

static void read_timeout(const struct reading *reading, const struct call_shape *shape,
			 struct system_call *call)
{
	uint64_t argument = reading->arguments[shape->timeout_argument];
	uint64_t parts[2];

	if (shape->timeout == NOT_SAID)
		return;
	call->timeout = TIMEOUT_LENGTH;
	call->stores_time_left = stores_time_left(reading, shape);
	if (shape->timeout == NEVER ||
	    (shape->timeout == MILLISECONDS ? (int)argument < 0 : !argument))
		call->timeout = TIMEOUT_NONE;
	else if (shape->timeout == MILLISECONDS)
		call->timeout_ns = (uint32_t)argument * NS_PER_MS;
	else if (is_absolute(reading, shape->timeout) ||
		 !memory_read(&reading->memory, argument, parts, sizeof(parts)) || parts[0] >> 32)
		call->timeout = TIMEOUT_DEADLINE;
	else
		call->timeout_ns = parts[0] * NS_PER_SECOND +
				   parts[1] * (shape->timeout == TIMEVAL ? 1000 : 1);
}

void system_call_describe(const struct thread_detail *thread, const struct memory *memory,
			  struct descriptor_namer *namer, struct system_call *call)
{
	static const enum user_register registers[] = SYSTEM_CALL_ARGUMENTS;
	int number = (int)thread->system_call;
	size_t length = 0;

	if (number < 0)
		return;
	if ((size_t)number < ARRAY_SIZE(names) && names[number])
		snprintf(call->name, sizeof(call->name), "%s", names[number]);
	else
		snprintf(call->name, sizeof(call->name), "system call %d", number);
	if (!namer)
		return;

	struct reading reading = { .namer = namer,
				   .memory = memory_via(memory, (pid_t)thread->record.tid),
				   .needs = &call->needs };
	struct call_shape shape = shape_of(number);
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		reading.arguments[i] = thread->record.registers[registers[i]];
	read_timeout(&reading, &shape, call);
	reading.stream = open_memstream(&call->object, &length);
	if (!reading.stream)
		return;
	print_object(&reading, shape.object);
	read_needs(&reading, number);
	if (fclose(reading.stream) != 0 || !length)
		free(TAKE(call->object));
}
