#include "base/zip.h"

#include <errno.h>
#include <limits.h>
#include <minizip/unzip.h>
#include <sys/stat.h>

#define WINDOW_BYTES 16384
/* For what is read from the file and what is passed on, together. A directory of 300,000 members
 * with names of 100 bytes fits. */
#define MAX_HANDLED_BYTES (128 << 20)
#define IS_ENCRYPTED 1

/* minizip reads a byte at a time, so it is given a window on the file. */
struct archive {
	int fd;
	uint64_t size;
	uint64_t position;
	uint64_t handled_bytes;
	uint64_t window_start;
	size_t window_size;
	uint8_t window[WINDOW_BYTES];
};

static bool is_exhausted(const struct archive *archive)
{
	return archive->handled_bytes > MAX_HANDLED_BYTES;
}

static void *open_archive(void *context, const void *name, int mode)
{
	(void)name;
	(void)mode;
	return context;
}

static uLong read_archive(void *context, void *stream, void *buffer, uLong wanted)
{
	struct archive *archive = context;
	size_t done = 0;

	(void)stream;
	while (done < wanted && !is_exhausted(archive)) {
		if (archive->position - archive->window_start >= archive->window_size) {
			ssize_t got = pread(archive->fd, archive->window, WINDOW_BYTES,
					    (off_t)archive->position);

			archive->handled_bytes += WINDOW_BYTES;
			archive->window_start = archive->position;
			archive->window_size = (size_t)MAX(got, 0);
			if (got <= 0)
				break;
		}

		size_t inside = archive->position - archive->window_start;
		size_t step = MIN(wanted - done, archive->window_size - inside);
		memcpy((char *)buffer + done, archive->window + inside, step);
		done += step;
		archive->position += step;
		archive->handled_bytes += step;
	}
	return done;
}

static ZPOS64_T tell_archive(void *context, void *stream)
{
	(void)stream;
	return ((struct archive *)context)->position;
}

static long seek_archive(void *context, void *stream, ZPOS64_T offset, int origin)
{
	struct archive *archive = context;

	(void)stream;
	if (origin == ZLIB_FILEFUNC_SEEK_SET)
		archive->position = 0;
	else if (origin == ZLIB_FILEFUNC_SEEK_END)
		archive->position = archive->size;
	archive->position += offset;
	return 0;
}

static int close_archive(void *context, void *stream)
{
	(void)context;
	(void)stream;
	return 0;
}

/* minizip asks this after a short read, which it would otherwise take for zeroes. */
static int has_failed(void *context, void *stream)
{
	(void)context;
	(void)stream;
	return 1;
}

/* Makes the member the current one. */
static bool find_member(unzFile zip, const char *name, unz_file_info64 *member)
{
	unz64_file_pos place;
	bool is_found = false;

	for (int status = unzGoToFirstFile(zip); status == UNZ_OK; status = unzGoToNextFile(zip)) {
		unz_file_info64 entry;
		char text[PATH_MAX];

		if (unzGetCurrentFileInfo64(zip, &entry, text, sizeof(text), NULL, 0, NULL, 0))
			return false;
		if (entry.size_filename < sizeof(text) && entry.size_filename == strlen(name) &&
		    equals(text, name)) {
			is_found = unzGetFilePos64(zip, &place) == UNZ_OK;
			*member = entry;
		}
	}
	/* The end is no sign of damage: with 65,535 members, minizip reads on until it fails. */
	return is_found && unzGoToFilePos64(zip, &place) == UNZ_OK;
}

static char *unpack(unzFile zip, size_t size)
{
	AUTO_FREE char *bytes = malloc(size + 1);

	if (!bytes || unzOpenCurrentFile(zip) != UNZ_OK)
		return NULL;

	int got = unzReadCurrentFile(zip, bytes, (unsigned int)size);
	/* Closing compares the checksum. */
	if (unzCloseCurrentFile(zip) != UNZ_OK || got != (int)size)
		return NULL;
	bytes[size] = '\0';
	return TAKE(bytes);
}

char *zip_read_member(int fd, const char *name, size_t limit, size_t *size)
{
	struct archive archive = { .fd = fd };
	zlib_filefunc64_def functions = { .zopen64_file = open_archive,
					  .zread_file = read_archive,
					  .ztell64_file = tell_archive,
					  .zseek64_file = seek_archive,
					  .zclose_file = close_archive,
					  .zerror_file = has_failed,
					  .opaque = &archive };
	unz_file_info64 member = { 0 };
	struct stat status;
	char *bytes = NULL;

	if (fstat(fd, &status) != 0)
		return NULL;
	archive.size = (uint64_t)status.st_size;

	unzFile zip = unzOpen2_64("", &functions);
	bool is_found = zip && find_member(zip, name, &member) && !(member.flag & IS_ENCRYPTED);
	bool is_too_large = is_found && member.uncompressed_size > MIN(limit, INT_MAX);
	if (is_found && !is_too_large)
		bytes = unpack(zip, *size = member.uncompressed_size);
	if (zip)
		unzClose(zip);
	errno = is_too_large || is_exhausted(&archive) ? EFBIG : ENOENT;
	return bytes;
}
