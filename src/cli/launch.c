#include "cli/launch.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/dynamic_library.h"
#include "cli/inheritance.h"
#include "cli/messages.h"
#include "cli/options/options.h"

#define SIGNAL_STATUS_BASE 128

/* What the child sends if it does not get as far as the command. */
struct launch_failure {
	int code;
	int status;
};

/* sudo has set these variables for root, whose home the user cannot write to. */
static bool become_invoking_user(void)
{
	uid_t user;
	gid_t group;

	if (!invoking_user(&user, &group))
		return true;

	const struct passwd *account = getpwuid(user);
	if (account) {
		setenv("HOME", account->pw_dir, true);
		setenv("USER", account->pw_name, true);
		setenv("LOGNAME", account->pw_name, true);
	}
	return (account ? initgroups(account->pw_name, group) : setgroups(0, NULL)) == 0 &&
	       setresgid(group, group, group) == 0 && setresuid(user, user, user) == 0;
}

struct identity launch_identity(bool as_root)
{
	int count = MAX_IDENTITY_GROUPS;
	uid_t user;
	gid_t group;

	if (as_root || !invoking_user(&user, &group))
		return identity_of_stacktap;

	struct identity identity = identity_of_user(user, group);
	const struct passwd *account = getpwuid(user);
	if (account) {
		getgrouplist(account->pw_name, group, identity.groups, &count);
		identity.group_count = (uint32_t)MIN(count, MAX_IDENTITY_GROUPS);
	}
	return identity;
}

static _Noreturn void run_child(int channel, char **command, bool as_root)
{
	struct launch_failure failure = { .status = STATUS_WRAPPER_FAILED };
	char go;

	if (read(channel, &go, sizeof(go)) != sizeof(go))
		_exit(failure.status);
	if (as_root || become_invoking_user()) {
		inheritance_restore();
		execvp(command[0], command);
		failure.status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	}
	failure.code = errno;
	send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(failure.status);
}

static void warn_of_unknown_user(const char *name)
{
	uid_t user;
	gid_t group;

	if (invoking_user(&user, &group) && !getpwuid(user))
		log_warning(
			message_logger(false),
			"user %u is not in /etc/passwd, and this executable cannot ask LDAP or "
			"the like, so %s gets root's HOME and none of the user's further groups; "
			"start it yourself and pass -p",
			user, name);
}

struct error *launch_prepare(struct launch *launch, char **command, bool as_root)
{
	int ends[2];

	if (IS_ONE_FILE && !as_root)
		warn_of_unknown_user(command[0]);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return error_system(errno, NULL, "preparing to run %s", command[0]);

	AUTO_CLOSE int own_end = ends[0];
	AUTO_CLOSE int child_end = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_system(errno, NULL, "starting a process for %s", command[0]);
	if (pid == 0) {
		close(own_end);
		run_child(child_end, command, as_root);
	}
	*launch = (struct launch){ .pid = pid, .channel = take_fd(&own_end), .name = command[0] };
	return NULL;
}

static bool collect(struct launch *launch, int flags)
{
	int status;

	if (!launch->pid)
		return true;
	if (waitpid(launch->pid, &status, flags) != launch->pid)
		return false;
	launch->pid = 0;
	launch->status =
		WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

struct error *launch_release(struct launch *launch)
{
	AUTO_CLOSE int channel = take_fd(&launch->channel);
	struct launch_failure failure;

	/* A successful exec closes the other end. */
	send(channel, "", 1, MSG_NOSIGNAL);
	if (recv(channel, &failure, sizeof(failure), 0) != sizeof(failure))
		return NULL;
	collect(launch, 0);
	if (failure.status == STATUS_WRAPPER_FAILED)
		return error_system(failure.code, "pass --as-root to keep root",
				    "cannot run %s as the user who ran sudo", launch->name);
	return error_system(failure.code,
			    failure.code == ENOENT ? "give its full path, since sudo changes PATH"
						   : "check that it is a program you may run",
			    "cannot run %s", launch->name);
}

void launch_cancel(struct launch *launch)
{
	if (!launch->pid || launch->channel < 0)
		return;
	close(take_fd(&launch->channel));
	collect(launch, 0);
}

bool launch_has_ended(struct launch *launch)
{
	return collect(launch, WNOHANG);
}
