#include "format/archive/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "format/input.h"
#include "format/pprof/skim.h"

/* Names sort by time. */
#define TWO "[0-9][0-9]"
#define NAME_PATTERN "stacktap-" TWO TWO TWO TWO "T" TWO TWO TWO "." TWO "[0-9]Z.pb.gz"

const char *archive_name(char name[MAX_ARCHIVE_NAME], int64_t start)
{
	struct timespec time = timespec_from_ns((uint64_t)start);
	struct tm utc;
	size_t length = strftime(name, MAX_ARCHIVE_NAME, "stacktap-%Y%m%dT%H%M%S",
				 gmtime_r(&time.tv_sec, &utc));

	snprintf(name + length, MAX_ARCHIVE_NAME - length, ".%03ldZ.pb.gz",
		 time.tv_nsec / (long)NS_PER_MS);
	return name;
}

bool archive_is_name(const char *name)
{
	return fnmatch(NAME_PATTERN, name, 0) == 0;
}

const char *archive_summaries_name(char name[MAX_ARCHIVE_NAME], int64_t start)
{
	char file[MAX_ARCHIVE_NAME];

	snprintf(name, MAX_ARCHIVE_NAME, ".%.*s.summaries", ARCHIVE_NAME_TO_HOUR,
		 archive_name(file, start));
	return name;
}

bool archive_is_summaries_name(const char *name)
{
	return fnmatch(".stacktap-" TWO TWO TWO TWO "T" TWO ".summaries", name, 0) == 0;
}

static bool start_by_name(const char *name, int64_t *start)
{
	char again[MAX_ARCHIVE_NAME];
	struct tm utc = { 0 };
	const char *rest =
		archive_is_name(name) ? strptime(name, "stacktap-%Y%m%dT%H%M%S.", &utc) : NULL;

	return rest &&
	       !__builtin_mul_overflow(timegm(&utc) * 1000 + strtol(rest, NULL, 10), NS_PER_MS,
				       start) &&
	       equals(archive_name(again, *start), name);
}

static int compare_starts(const void *left_start, const void *right_start)
{
	int64_t left = *(const int64_t *)left_start;
	int64_t right = *(const int64_t *)right_start;

	return (left > right) - (left < right);
}

static int add_starts(struct archive_listing *listing, DIR *entries)
{
	for (const struct dirent *entry; errno = 0, entry = readdir(entries);) {
		int64_t start;

		if (start_by_name(entry->d_name, &start) && !vector_push(&listing->starts, start))
			return ENOMEM;
	}
	return errno;
}

struct error *archive_list(const char *path, struct archive_listing *out)
{
	struct archive_listing listing = { .path = path, .directory = -1 };
	DIR *entries = opendir(path);
	int code = entries ? add_starts(&listing, entries) : errno;

	if (entries && !code && (listing.directory = fcntl(dirfd(entries), F_DUPFD_CLOEXEC, 0)) < 0)
		code = errno;
	if (entries)
		closedir(entries);
	if (code) {
		archive_listing_clear(&listing);
		return error_system(code,
				    code == EACCES ? "run as the directory's owner, or in its group"
						   : NULL,
				    "cannot read the directory %s", path);
	}
	vector_sort(&listing.starts, compare_starts);
	*out = listing;
	return NULL;
}

void archive_listing_clear(struct archive_listing *listing)
{
	if (listing->path)
		close_if_open(listing->directory);
	vector_free(&listing->starts);
	listing->path = NULL;
}

size_t archive_position(const struct archive_listing *listing, int64_t moment)
{
	size_t low = 0;

	for (size_t high = listing->starts.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (listing->starts.items[middle] < moment)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Reads one byte more than the limit, if there is one, so that the parser can refuse the file. */
static struct error *read_bytes(const struct archive_listing *listing, const char *name,
				size_t limit_mib, char **bytes, size_t *size)
{
	AUTO_CLOSE int fd = openat(listing->directory, name,
				   O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY |
					   (listing->follows_links ? 0 : O_NOFOLLOW));
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
		return error_new(EINVAL, NULL, "%s: it is not a regular file", name);
	*bytes = fd < 0 ? NULL : read_all(fd, (limit_mib << 20) + 1, size);
	if (!*bytes)
		return error_system(errno, NULL, "cannot read %s", name);
	return *size ? NULL : error_new(EBADMSG, NULL, "%s: it is empty", name);
}

static struct error *check_dated(const struct profile *profile, const char *name)
{
	if (profile->time_ns <= 0 || profile->duration_ns < 0)
		return error_new(EBADMSG, NULL, "%s: it does not tell when it was recorded", name);
	return NULL;
}

struct error *archive_read(const struct archive_listing *listing, size_t position,
			   struct profile **out)
{
	char name[MAX_ARCHIVE_NAME];
	AUTO_FREE char *bytes = NULL;
	struct profile *profile;
	size_t size = 0;

	archive_name(name, listing->starts.items[position]);
	TRY(read_bytes(listing, name, MAX_INPUT_MIB, &bytes, &size));
	TRY(input_parse(bytes, size, name, &profile));

	struct error *error = check_dated(profile, name);
	if (error)
		profile_free(profile);
	else
		*out = profile;
	return error;
}

struct error *archive_skim(const struct archive_listing *listing, size_t position,
			   struct skim *skim)
{
	char name[MAX_ARCHIVE_NAME];
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;

	archive_name(name, listing->starts.items[position]);
	TRY(read_bytes(listing, name, MAX_SKIMMED_MIB, &bytes, &size));

	struct error *error = skim_open(skim, bytes, size);
	return error ? error_wrap(error, "%s", name) : check_dated(skim->outline, name);
}

struct time_range archive_interval(const struct archive_listing *listing, size_t position,
				   int64_t duration_ns)
{
	const int64_t *start = &listing->starts.items[position];
	int64_t next = position + 1 < listing->starts.count ? start[1] : TIME_NO_END;

	return (struct time_range){ *start, *start + MIN(duration_ns, next - *start) };
}

struct time_range archive_extent(const struct archive_listing *listing)
{
	size_t last = listing->starts.count - 1;
	struct skim skim = { 0 };
	struct error *error = archive_skim(listing, last, &skim);
	struct time_range end =
		archive_interval(listing, last, error ? 0 : skim.outline->duration_ns);

	error_free(error);
	skim_clear(&skim);
	return (struct time_range){ listing->starts.items[0], end.until };
}
