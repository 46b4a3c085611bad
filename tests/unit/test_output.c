#include "unit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/output.h"

#define STRANGER 54321

static bool lacks_tmpfile;

/* Takes the place of the C library's, to stand in for a file system without O_TMPFILE. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int openat(int directory, const char *path, int flags, ...)
{
	bool is_tmpfile = (flags & O_TMPFILE) == O_TMPFILE;
	va_list arguments;

	va_start(arguments, flags);
	mode_t mode = is_tmpfile || (flags & O_CREAT) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	if (is_tmpfile && lacks_tmpfile) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return (int)syscall(SYS_openat, directory, path, flags, mode);
}

static int enter_directory(void **state)
{
	*state = strdup("/tmp/stacktap-output-XXXXXX");
	lacks_tmpfile = false;
	umask(022);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static int leave_directory(void **state)
{
	AUTO_FREE char *directory = *state;

	return chdir("/") ?: nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void need_root(void)
{
	if (geteuid() == 0)
		return;
	assert_null(getenv("STACKTAP_NO_SKIPS"));
	print_message("only root can make files for another user\n");
	skip();
}

static int count_entries(void)
{
	DIR *directory = opendir(".");
	int count = -2;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static struct stat status_of(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return status;
}

static void assert_reads(int fd, const char *expected)
{
	char text[64] = "";

	assert_true(read(fd, text, sizeof(text) - 1) >= 0);
	assert_string_equal(text, expected);
	close(fd);
}

static void assert_holds(const char *path, const char *expected)
{
	assert_reads(open(path, O_RDONLY), expected);
}

static struct output *begin(const char *path, const char *text)
{
	struct output *output = NULL;

	assert_ok(output_open(path, &output));
	fputs(text, output_stream(output));
	return output;
}

static void commit(struct output *output)
{
	assert_ok(output_commit(output));
	output_free(output);
}

static void assert_failure(struct error *error, const char *path, int code)
{
	assert_non_null(error);
	assert_int_equal(error->code, code);
	assert_non_null(strstr(error->cause, path));
	assert_non_null(error->cure);
	error_free(error);
}

static void assert_refused(const char *path, int code)
{
	struct output *output = NULL;

	assert_failure(output_open(path, &output), path, code);
	assert_null(output);
}

static void check_creation_and_replacement(void)
{
	struct output *output = begin("a", "old");

	assert_int_equal(count_entries(), 0);
	commit(output);
	assert_int_equal(status_of("a").st_mode & ALLPERMS, 0644);

	output = begin("a", "discarded");
	fflush(output_stream(output));
	output_free(output);
	assert_holds("a", "old");

	output = begin("a", "new");
	assert_int_equal(chmod("a", 0660), 0);
	commit(output);
	assert_holds("a", "new");
	assert_int_equal(status_of("a").st_mode & ALLPERMS, 0660);
	commit(begin("a", ""));
	assert_holds("a", "");
	assert_int_equal(count_entries(), 1);
}

static void check_failed_write(void)
{
	struct rlimit usual;

	commit(begin("a", "old"));

	struct output *output = begin("a", "more than fits");
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, usual.rlim_max });
	struct error *error = output_commit(output);
	setrlimit(RLIMIT_FSIZE, &usual);
	output_free(output);
	assert_failure(error, "a", EFBIG);
	assert_holds("a", "old");
	assert_int_equal(count_entries(), 1);
}

static void a_file_appears_whole_or_not_at_all(void **state)
{
	(void)state;
	check_creation_and_replacement();
	check_failed_write();
}

static void so_it_does_without_unnamed_files(void **state)
{
	(void)state;
	lacks_tmpfile = true;
	check_creation_and_replacement();
	check_failed_write();
}

static void a_kill_would_leave_nothing_behind(void **state)
{
	struct output *output = begin("a", "half");

	(void)state;
	fflush(output_stream(output));
	assert_int_equal(count_entries(), 0);
	output_free(output);
}

static void impossible_paths_are_refused_at_once(void **state)
{
	char long_name[300] = "";

	(void)state;
	commit(begin("file", ""));
	assert_int_equal(mkdir("directory", 0755) | symlink("loop", "loop"), 0);
	assert_refused("", EINVAL);
	assert_refused("missing/a", ENOENT);
	assert_refused("file/a", ENOTDIR);
	assert_refused("directory", EISDIR);
	assert_refused("directory/", EISDIR);
	assert_refused("loop", ELOOP);
	assert_refused(memset(long_name, 'x', sizeof(long_name) - 1), ENAMETOOLONG);
}

static void places_without_permission_are_refused_at_once(void **state)
{
	struct output *output;

	(void)state;
	need_root();
	commit(begin("theirs", ""));
	assert_int_equal(chmod(".", 01777) | chmod("theirs", 0666) | mkdir("closed", 0755), 0);
	assert_int_equal(seteuid(STRANGER), 0);
	struct error *in_closed = output_open("closed/a", &output);
	struct error *in_sticky = output_open("theirs", &output);
	assert_int_equal(seteuid(0), 0);
	assert_failure(in_closed, "closed/a", EACCES);
	assert_failure(in_sticky, "theirs", EPERM);
}

static void own_links_are_followed_and_kept(void **state)
{
	(void)state;
	assert_int_equal(
		mkdir("real", 0755) | symlink(*state, "top") | symlink("top/real/a", "link"), 0);
	commit(begin("link", "new"));
	assert_holds("real/a", "new");
	assert_true(S_ISLNK(status_of("link").st_mode));
}

static void plant_link(const char *target, const char *path)
{
	assert_int_equal(symlink(target, path), 0);
	assert_int_equal(lchown(path, STRANGER, STRANGER), 0);
}

static void another_user_cannot_redirect_the_result(void **state)
{
	(void)state;
	need_root();
	commit(begin("precious", "old"));
	assert_int_equal(mkdir("shared", 0) | chmod("shared", 01777), 0);
	assert_int_equal(mkdir("home", 0755) | chown("home", STRANGER, STRANGER), 0);
	assert_int_equal(mkfifo("shared/pipe", 0666) | chown("shared/pipe", STRANGER, STRANGER), 0);
	plant_link("../precious", "shared/file");
	plant_link("..", "shared/directory");
	plant_link("../precious", "home/out");
	plant_link("mine", "home/within");

	assert_refused("shared/file", EACCES);
	assert_refused("shared/directory/precious", EACCES);
	assert_refused("shared/pipe", EACCES);
	assert_refused("home/out", EACCES);
	assert_holds("precious", "old");
	commit(begin("home/within", "new"));
	assert_holds("home/mine", "new");
}

static void owners_are_given_and_kept_but_not_to_a_squatter(void **state)
{
	(void)state;
	need_root();

	struct output *output = begin("a", "");
	output_set_owner(output, STRANGER, STRANGER + 1);
	commit(output);
	commit(begin("a", "again"));
	assert_int_equal(status_of("a").st_uid, STRANGER);
	assert_int_equal(status_of("a").st_gid, STRANGER + 1);

	assert_int_equal(chmod(".", 01777), 0);
	commit(begin("a", "secret"));
	assert_int_equal(status_of("a").st_uid, 0);
}

static void pipes_and_devices_are_written_in_place(void **state)
{
	(void)state;
	assert_int_equal(mkfifo("pipe", 0600), 0);

	int reader = open("pipe", O_RDONLY | O_NONBLOCK);
	commit(begin("pipe", "through"));
	assert_reads(reader, "through");
	assert_true(S_ISFIFO(status_of("pipe").st_mode));

	commit(begin("/dev/null", "gone"));
	struct output *output = begin("/dev/full", "too much");
	assert_failure(output_commit(output), "/dev/full", ENOSPC);
	output_free(output);
}

static void an_open_descriptor_keeps_its_position(void **state)
{
	AUTO_CLOSE int fd = open("log", O_WRONLY | O_CREAT, 0600);
	char path[32];

	(void)state;
	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	assert_int_equal(write(fd, "1", 1), 1);
	commit(begin(path, "2"));
	assert_int_equal(write(fd, "3", 1), 1);
	assert_holds("log", "123");
}

static void a_reader_that_has_left_is_no_failure(void **state)
{
	(void)state;
	assert_int_equal(mkfifo("pipe", 0600), 0);

	int reader = open("pipe", O_RDONLY | O_NONBLOCK);
	struct output *output = begin("pipe", "unread");
	close(reader);
	assert_int_equal(fflush(output_stream(output)), 0);
	commit(output);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_file_appears_whole_or_not_at_all, enter_directory,
						leave_directory),
		cmocka_unit_test_setup_teardown(so_it_does_without_unnamed_files, enter_directory,
						leave_directory),
		cmocka_unit_test_setup_teardown(a_kill_would_leave_nothing_behind, enter_directory,
						leave_directory),
		cmocka_unit_test_setup_teardown(impossible_paths_are_refused_at_once,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(places_without_permission_are_refused_at_once,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(own_links_are_followed_and_kept, enter_directory,
						leave_directory),
		cmocka_unit_test_setup_teardown(another_user_cannot_redirect_the_result,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(owners_are_given_and_kept_but_not_to_a_squatter,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(pipes_and_devices_are_written_in_place,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(an_open_descriptor_keeps_its_position,
						enter_directory, leave_directory),
		cmocka_unit_test_setup_teardown(a_reader_that_has_left_is_no_failure,
						enter_directory, leave_directory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
