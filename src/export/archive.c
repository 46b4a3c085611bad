#include "export/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/apart.h"
#include "base/clock.h"
#include "base/output.h"
#include "format/archive/listing.h"
#include "profile/model.h"

#define MAX_ATTEMPTS 10

struct archive {
	struct sink sink;
	struct archive_options options;
};

/* The directory is made again if somebody has removed it. */
static struct error *open_file(const struct archive_options *options, const char *name,
			       struct output **output)
{
	AUTO_FREE char *path = NULL;

	if (mkdir(options->path, 0750) == 0) {
		if (options->has_owner && lchown(options->path, options->user, options->group) != 0)
			return error_system(errno, NULL, "cannot hand over %s", options->path);
	} else if (errno != EEXIST) {
		return error_system(errno, "name a directory whose parent exists and is writable",
				    "cannot make the directory %s", options->path);
	}
	if (asprintf(&path, "%s/%s", options->path, name) < 0) {
		path = NULL;
		return error_oom();
	}
	TRY(output_open(path, output));
	if (options->has_owner)
		output_set_owner(*output, options->user, options->group);
	return NULL;
}

/* No file of another name is ever removed. */
static int is_ours(const struct dirent *entry)
{
	return archive_is_name(entry->d_name) || archive_is_summaries_name(entry->d_name);
}

/* The names of summaries begin with a dot, and so sort before all others. */
static int compare_names(const struct dirent **left, const struct dirent **right)
{
	return strcmp((*left)->d_name, (*right)->d_name);
}

/* Makes room for `room` more bytes. Summaries go with the last file of their hour, and take no room
 * from files: a look at the history must not cost any of it. */
static void prune(const struct archive_options *options, uint64_t room)
{
	AUTO_CLOSE int directory = open(options->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_FREE struct dirent **entries = NULL;
	int count = directory < 0 ? 0 : scandirat(directory, ".", &entries, is_ours, compare_names);
	double now = (double)clock_ns(CLOCK_REALTIME);
	uint64_t total = room;
	char oldest_kept[MAX_ARCHIVE_NAME] = "";

	while (count-- > 0) {
		AUTO_FREE struct dirent *entry = entries[count];
		struct stat status;

		if (!archive_is_name(entry->d_name)) {
			if (!*oldest_kept ||
			    strncmp(entry->d_name + 1, oldest_kept, ARCHIVE_NAME_TO_HOUR) < 0)
				unlinkat(directory, entry->d_name, 0);
			continue;
		}
		if (fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISREG(status.st_mode))
			continue;

		double age = now - (double)status.st_mtim.tv_sec * NS_PER_SECOND -
			     (double)status.st_mtim.tv_nsec;
		bool is_expired = age > (double)options->max_age_ns;
		total += is_expired ? 0 : (uint64_t)status.st_size;
		if (is_expired || total > options->max_bytes)
			unlinkat(directory, entry->d_name, 0);
		else
			snprintf(oldest_kept, sizeof(oldest_kept), "%.*s", ARCHIVE_NAME_TO_HOUR,
				 entry->d_name);
	}
}

static struct error *encode(const struct sink *sink, const struct profile *profile,
			    struct outbox *outbox)
{
	struct bytes pprof;

	(void)sink;
	TRY(bytes_from_profile(FORMAT_PPROF, profile, NULL, &pprof));
	return outbox_post(outbox, (struct parcel){ pprof, .time_ns = profile->time_ns });
}

struct delivery {
	const struct archive_options *options;
	const struct bytes *payload;
	char name[MAX_ARCHIVE_NAME];
	struct error *error;
};

static void store(void *argument)
{
	struct delivery *delivery = argument;
	const struct bytes *payload = delivery->payload;
	struct output *output = NULL;

	prune(delivery->options, payload->size);
	delivery->error = open_file(delivery->options, delivery->name, &output);
	if (!delivery->error) {
		fwrite(payload->data, 1, payload->size, output_stream(output));
		delivery->error = output_commit(output);
	}
	output_free(output);
}

/* The directory is looked up afresh each time, so any of it may be on a FUSE server by then. */
static struct attempt deliver(struct sink *sink, const struct batch *batch, struct outbox *outbox)
{
	const struct parcel *parcel = batch->parcels[0];
	struct delivery delivery = { &((struct archive *)sink)->options, &parcel->bytes, "", NULL };

	(void)outbox;
	archive_name(delivery.name, parcel->time_ns);
	apart_call(store, &delivery, &(pid_t){ 0 });
	return (struct attempt){ .error = delivery.error, .max_attempts = MAX_ATTEMPTS };
}

static void free_archive(struct sink *sink)
{
	free(sink);
}

struct error *archive_open(const struct archive_options *options, struct sink **out)
{
	struct output *trial = NULL;
	char name[MAX_ARCHIVE_NAME];

	archive_name(name, (int64_t)clock_ns(CLOCK_REALTIME));
	TRY(open_file(options, name, &trial));
	output_free(trial);

	struct archive *archive = malloc(sizeof(*archive));
	if (!archive)
		return error_oom();
	*archive = (struct archive){ { "dir", encode, deliver, .free = free_archive }, *options };
	*out = &archive->sink;
	return NULL;
}
