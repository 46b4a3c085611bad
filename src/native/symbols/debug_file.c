#include "native/symbols/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/file.h"
#include "native/symbols/debuginfod.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
#define MAX_CHECKSUM_BYTES (2LL << 30)

enum side {
	TARGET,
	HOST
};

/* One search. The first file that passes its checks ends it. */
struct hunt {
	const struct debug_search *search;
	const struct file_access *access;
	const char *owner; /* the path of the file that wants this one */
	const char *build_id;
	char link[NAME_MAX + 1]; /* from .gnu_debuglink, with its checksum; or empty */
	uint32_t checksum;
	const struct split_link *split; /* NULL unless that is what is wanted */
	bool has_found_split;
	bool is_for_supplement;
	bool owner_has_symbols;
	bool warned;
	struct debug_file found;
};

static bool has_checksum(int fd, uint32_t expected)
{
	struct stat status;
	uint8_t buffer[1 << 16];
	uLong checksum = 0;

	if (fstat(fd, &status) != 0 || status.st_size > MAX_CHECKSUM_BYTES)
		return false;
	for (off_t offset = 0; offset < status.st_size;) {
		ssize_t size = pread(fd, buffer, sizeof(buffer), offset);

		if (size <= 0)
			return false;
		checksum = crc32(checksum, buffer, (uInt)size);
		offset += size;
	}
	return checksum == expected;
}

static bool matches(const struct hunt *hunt, const struct image *candidate, int fd)
{
	if (*hunt->build_id && *image_build_id(candidate))
		return equals(hunt->build_id, image_build_id(candidate));
	return *hunt->link && has_checksum(fd, hunt->checksum);
}

/* A debug link may well lead to another stripped copy, or to the file itself. */
static bool adds_something(const struct hunt *hunt, const struct image *candidate)
{
	return hunt->is_for_supplement || has_dwarf(candidate) ||
	       (!hunt->owner_has_symbols && image_section(candidate, ".symtab", NULL));
}

static void consider(struct hunt *hunt, int fd, const char *path, enum side side)
{
	struct image *candidate = NULL;

	error_free(image_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, &candidate));
	if (hunt->split) {
		hunt->has_found_split =
			candidate && hunt->split->consider(hunt->split->context, TAKE(candidate));
		log_detail(hunt->search->logger, "%s %s for %s",
			   hunt->has_found_split ? "reading" : "no use in", path, hunt->owner);
	} else if (!candidate || !matches(hunt, candidate, fd)) {
		if (!hunt->warned)
			log_warning(hunt->search->logger,
				    "ignoring %s, which does not match %s; install the debug file "
				    "of the same build",
				    path, hunt->owner);
		hunt->warned = true;
	} else if (adds_something(hunt, candidate)) {
		log_detail(hunt->search->logger, "reading %s for %s", path, hunt->owner);
		hunt->found = (struct debug_file){ TAKE(candidate), side == HOST };
	}
	image_free(candidate);
}

PRINTF_LIKE(3) static void try_path(struct hunt *hunt, enum side side, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (hunt->found.image || hunt->has_found_split || length >= PATH_MAX ||
	    (side == TARGET && hunt->access->root_fd < 0))
		return;

	/* A link may name any file, and the names in that would end up in the profile. */
	AUTO_CLOSE int fd =
		side == HOST ? open_regular(path)
			     : identity_open(&hunt->access->user, hunt->access->root_fd, path);
	if (fd >= 0)
		consider(hunt, fd, path, side);
}

static void try_debuginfod(struct hunt *hunt)
{
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd =
		hunt->found.image
			? -1
			: debuginfod_fetch(hunt->search->debuginfod, hunt->build_id,
					   hunt->search->logger, hunt->search->download, &path);

	/* What a server sends is trusted no more than the target. */
	if (fd >= 0)
		consider(hunt, fd, path, TARGET);
}

static bool climbs(const char *path)
{
	return starts_with(path, "../") || strstr(path, "/../");
}

/* The length of the part before the base name, with its slash. */
static int folder_length(const char *path)
{
	return (int)(base_name(path) - path);
}

/* `subpath` is the target's choice, so it must not lead out of the folder. */
static void try_folder(struct hunt *hunt, enum side side, const char *folder, const char *subpath)
{
	const char *id = hunt->build_id;

	if (strlen(id) > 2)
		try_path(hunt, side, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
	if (*base_name(subpath) && !climbs(subpath)) {
		try_path(hunt, side, "%s/%s", folder, subpath + (subpath[0] == '/'));
		try_path(hunt, side, "%s/%s", folder, base_name(subpath));
	}
}

static void try_folders(struct hunt *hunt, const char *subpath)
{
	for (const char *const *folder = hunt->search->directories; folder && *folder; folder++)
		try_folder(hunt, HOST, *folder, subpath);
	try_folder(hunt, TARGET, SYSTEM_FOLDER, subpath);
	try_folder(hunt, HOST, SYSTEM_FOLDER, subpath);
}

/* The section is a file name, padded to four bytes, and a CRC-32. */
static void read_link(struct hunt *hunt, const struct image *image)
{
	char bytes[sizeof(hunt->link) + sizeof(hunt->checksum)];
	GElf_Shdr header;

	if (!image_section(image, ".gnu_debuglink", &header) || header.sh_size > sizeof(bytes) ||
	    !image_read_file(image, header.sh_offset, bytes, header.sh_size))
		return;

	struct cursor cursor = cursor_over(bytes, header.sh_size);
	size_t length = strnlen(bytes, header.sh_size);
	cursor_take(&cursor, roundup(length + 1, 4));
	hunt->checksum = (uint32_t)cursor_unsigned(&cursor, 4);
	if (!cursor.failed && !strchr(bytes, '/'))
		memcpy(hunt->link, bytes, length);
}

struct debug_file debug_file_find(const struct image *image, const struct file_access *access,
				  const struct debug_search *search)
{
	const char *path = image_path(image);
	struct hunt hunt = { .search = search,
			     .access = access,
			     .owner = path,
			     .build_id = image_build_id(image),
			     .owner_has_symbols = image_section(image, ".symtab", NULL) };
	char linked[2 * PATH_MAX] = "";

	read_link(&hunt, image);
	if (*hunt.link)
		snprintf(linked, sizeof(linked), "%.*s%s", folder_length(path), path, hunt.link);
	else if (*hunt.build_id)
		snprintf(linked, sizeof(linked), "%s.debug", path);
	try_folders(&hunt, linked);
	if (*linked && !equals(linked, path))
		try_path(&hunt, TARGET, "%s", linked);
	if (*linked)
		try_path(&hunt, TARGET, "%.*s.debug/%s", folder_length(path), path,
			 base_name(linked));
	try_debuginfod(&hunt);
	return hunt.found;
}

struct debug_file debug_file_find_supplement(const struct supplement_link *link,
					     const char *referrer, bool referrer_is_on_host,
					     const struct file_access *access,
					     const struct debug_search *search)
{
	struct hunt hunt = { .search = search,
			     .access = access,
			     .owner = referrer,
			     .build_id = link->build_id,
			     .is_for_supplement = true };
	const char *path = link->path;

	try_path(&hunt, referrer_is_on_host ? HOST : TARGET, "%.*s%s",
		 path[0] == '/' ? 0 : folder_length(referrer), referrer, path);
	try_folders(&hunt, starts_with(path, SYSTEM_FOLDER "/") ? path + strlen(SYSTEM_FOLDER)
								: base_name(path));
	try_debuginfod(&hunt);
	return hunt.found;
}

/* A folder that is not absolute is what a reproducible build left of it. */
bool debug_file_find_split(const struct split_link *link, const char *owner,
			   const struct file_access *access, const struct debug_search *search)
{
	struct hunt hunt = {
		.search = search, .access = access, .owner = owner, .build_id = "", .split = link
	};
	bool has_folder = link->name[0] != '/' && link->folder && link->folder[0] == '/';
	char path[2 * PATH_MAX];

	if (link->wants_package) {
		snprintf(path, sizeof(path), "%s.dwp", owner);
		try_folders(&hunt, path);
		try_path(&hunt, TARGET, "%s", path);
	}
	try_folders(&hunt, link->name);
	if (has_folder)
		try_path(&hunt, TARGET, "%.*s/%.*s", PATH_MAX, link->folder, PATH_MAX, link->name);
	try_path(&hunt, TARGET, "%.*s%s", link->name[0] == '/' ? 0 : folder_length(owner), owner,
		 link->name);
	if (strchr(link->name, '/'))
		try_path(&hunt, TARGET, "%.*s%s", folder_length(owner), owner,
			 base_name(link->name));
	return hunt.has_found_split;
}
