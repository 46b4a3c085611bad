#include "cli/inheritance.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/number.h"

static struct {
	sigset_t blocked_signals;
	struct sigaction on_child;
	struct rlimit open_files;
	struct rlimit locked_memory;
} inherited;

int open_empty_input(void)
{
	int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int ends[2];

	if (fd >= 0 || pipe2(ends, O_CLOEXEC) != 0)
		return fd;
	close(ends[1]);
	return ends[0];
}

/* Otherwise a file that stacktap opens would get the number, and messages would go into it. */
static void occupy_closed_streams(void)
{
	int fd;

	while ((fd = open_empty_input()) >= 0 && fd <= STDERR_FILENO)
		;
	close_if_open(fd);
}

void inheritance_take_over(void)
{
	sigset_t write_failures;

	occupy_closed_streams();
	sigemptyset(&write_failures);
	sigaddset(&write_failures, SIGPIPE);
	sigaddset(&write_failures, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &write_failures, &inherited.blocked_signals);

	/* With this ignored, a command's exit status would be thrown away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited.on_child);

	/* Every mapped file stays open, and each CPU takes a few descriptors. */
	getrlimit(RLIMIT_NOFILE, &inherited.open_files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ inherited.open_files.rlim_max, inherited.open_files.rlim_max });

	/* Before Linux 5.11 BPF maps count against this, so libbpf lifts it. */
	getrlimit(RLIMIT_MEMLOCK, &inherited.locked_memory);
}

void inheritance_restore(void)
{
	setrlimit(RLIMIT_NOFILE, &inherited.open_files);
	setrlimit(RLIMIT_MEMLOCK, &inherited.locked_memory);
	sigaction(SIGCHLD, &inherited.on_child, NULL);
	sigprocmask(SIG_SETMASK, &inherited.blocked_signals, NULL);
}

static bool read_id(const char *variable, uint64_t *id)
{
	struct error *error = parse_count(getenv(variable) ?: "", 0, UINT32_MAX - 1, id);

	error_free(error);
	return !error;
}

bool invoking_user(uid_t *user, gid_t *group)
{
	uint64_t user_id;
	uint64_t group_id;

	if (geteuid() != 0 || !read_id("SUDO_UID", &user_id) || !read_id("SUDO_GID", &group_id) ||
	    user_id == 0)
		return false;
	*user = (uid_t)user_id;
	*group = (gid_t)group_id;
	return true;
}
