#include "export/history/summary_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "base/file.h"
#include "format/archive/listing.h"

/* A file holds this, the summaries, and their checksum. Its number changes with their layout. */
#define FILE_MAGIC "stacktap summaries 1\n"
#define MAX_KEPT_BYTES ((size_t)32 << 20)
/* The last of a disk's space is left to the profiles. */
#define SPARED_DISK_BYTES (4 << 20)

struct unwritten_hour {
	size_t size;
	uint8_t bytes[];
};

static uint64_t checksum_of(const struct summary_cache *cache, const void *bytes, size_t size)
{
	return XXH3_64bits_withSeed(bytes, size, cache->source);
}

static void read_file(const struct summary_cache *cache, int directory, const char *name,
		      summary_bytes *out)
{
	AUTO_CLOSE int fd =
		reopen_if_regular(openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
	size_t size = 0;
	AUTO_FREE char *bytes = fd < 0 ? NULL : read_all(fd, MAX_KEPT_BYTES, &size);
	uint64_t checksum;

	if (!bytes || size < strlen(FILE_MAGIC) + sizeof(checksum) ||
	    !starts_with(bytes, FILE_MAGIC))
		return;

	const char *summaries = bytes + strlen(FILE_MAGIC);
	size -= strlen(FILE_MAGIC) + sizeof(checksum);
	memcpy(&checksum, summaries + size, sizeof(checksum));
	if (checksum == checksum_of(cache, summaries, size))
		(void)vector_append(out, summaries, size);
}

void summary_cache_load(struct summary_cache *cache, int directory, int64_t hour,
			summary_bytes *out)
{
	char name[MAX_ARCHIVE_NAME];

	pthread_mutex_lock(&cache->lock);

	const struct unwritten_hour *kept = table_find(&cache->unwritten, &hour, sizeof(hour));
	if (kept)
		(void)vector_append(out, kept->bytes, kept->size);
	pthread_mutex_unlock(&cache->lock);
	if (!out->count)
		read_file(cache, directory, archive_summaries_name(name, hour), out);
}

static bool write_whole(int fd, const void *bytes, size_t size)
{
	return write(fd, bytes, size) == (ssize_t)size;
}

/* The file is made anew, so that no link is followed. One that is read while it is being written,
 * or that a crash cut short, fails its checksum. */
static bool write_file(const struct summary_cache *cache, int directory, const char *name,
		       const summary_bytes *summaries)
{
	const struct archive_options *archive = &cache->archive;
	uint64_t checksum = checksum_of(cache, summaries->items, summaries->count);
	size_t size = strlen(FILE_MAGIC) + summaries->count + sizeof(checksum);
	struct statvfs space;

	if (size > MAX_KEPT_BYTES || (fstatvfs(directory, &space) == 0 && space.f_blocks &&
				      space.f_bavail * space.f_frsize < size + SPARED_DISK_BYTES))
		return false;
	unlinkat(directory, name, 0);

	AUTO_CLOSE int fd =
		openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
	if (fd < 0)
		return false;
	if (archive->has_owner)
		(void)!fchown(fd, archive->user, archive->group);
	if (write_whole(fd, FILE_MAGIC, strlen(FILE_MAGIC)) &&
	    write_whole(fd, summaries->items, summaries->count) &&
	    write_whole(fd, &checksum, sizeof(checksum)))
		return true;
	unlinkat(directory, name, 0);
	return false;
}

void summary_cache_save(struct summary_cache *cache, int directory, int64_t hour,
			const summary_bytes *summaries)
{
	char name[MAX_ARCHIVE_NAME];
	bool is_written =
		write_file(cache, directory, archive_summaries_name(name, hour), summaries);

	pthread_mutex_lock(&cache->lock);

	struct unwritten_hour *kept = table_find(&cache->unwritten, &hour, sizeof(hour));
	if (kept)
		table_remove(&cache->unwritten, kept);
	kept = is_written || cache->unwritten.bytes + summaries->count > MAX_KEPT_BYTES
		       ? NULL
		       : table_add(&cache->unwritten, &hour, sizeof(hour),
				   sizeof(*kept) + summaries->count);
	if (kept) {
		kept->size = summaries->count;
		memcpy(kept->bytes, summaries->items, kept->size);
	}
	cache->is_full = !is_written && !kept;
	pthread_mutex_unlock(&cache->lock);
}

void summary_cache_forget_before(struct summary_cache *cache, int64_t moment)
{
	pthread_mutex_lock(&cache->lock);
	table_for_each(struct unwritten_hour, kept, &cache->unwritten) {
		if (*(const int64_t *)table_key(kept) <= moment - SUMMARY_HOUR_NS)
			table_remove(&cache->unwritten, kept);
	}
	pthread_mutex_unlock(&cache->lock);
}
