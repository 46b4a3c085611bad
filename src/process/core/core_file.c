#include "process/core/core_file.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>

#include "process/core/machine.h"

#define MAX_SEGMENTS (1 << 22)
#define MAX_NOTES (1 << 22)
#define MAX_THREADS (1 << 17)
#define MAX_FILE_NOTE_BYTES (256 << 20)
#define MAX_AUXILIARY_WORDS 256
#define HEADERS_PER_READ 256
#define NOTE_ALIGNMENT 4

#define WHOLE_CORE_CURE \
	"check ulimit -c, the free disk space and the limits in coredump.conf, or copy it again"

/* What is known only while the headers are read. */
struct parsing {
	struct core_file *core;
	const char *name;
	Elf64_Ehdr header;
	Elf64_Phdr notes;
	uint64_t promised_size;
};

static bool read_at(const struct core_file *core, uint64_t offset, void *buffer, size_t size)
{
	if (core->packed)
		return packed_file_read(core->packed, offset, buffer, size);
	return offset <= INT64_MAX && pread(core->fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static const struct decoder *decoder_of(int fd)
{
	char head[DECODER_MAGIC_BYTES];

	return pread(fd, head, sizeof(head), 0) == sizeof(head) ? decoder_for(head) : NULL;
}

bool core_file_is_likely(int fd)
{
	Elf64_Ehdr header;

	return decoder_of(fd) ||
	       (pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
		memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_CORE);
}

static struct error *error_of_cut(const struct parsing *parsing, const char *lost)
{
	const struct packed_file *packed = parsing->core->packed;

	if (packed && packed_file_has_too_large_window(packed))
		return error_new(EFBIG, "unpack it first",
				 "%s is compressed with a window of more than 128 MiB",
				 parsing->name);
	return error_new(ENODATA, WHOLE_CORE_CURE, "%s is %s before %s", parsing->name,
			 packed && packed_file_is_damaged(packed) ? "damaged" : "cut off", lost);
}

/* NULL unless the contents are of a kind in which cores are handed over. */
static struct error *error_of_wrapping(const struct parsing *parsing)
{
	static const struct wrapping {
		size_t offset;
		const char *magic, *kind, *cure;
	} wrappings[] = {
		{ 257, "ustar", "a tar archive", "take the core out with tar -xf" },
		{ 0, "PK\3\4", "a zip archive", "take the core out with unzip" },
		{ 0, "ProblemType: ", "a report of apport's",
		  "take the core out with apport-unpack, and name its CoreDump" },
		{ 0, "BZh", "compressed with bzip2", "unpack it with bunzip2" },
		{ 0, "\x02\x21\x4c\x18", "in lz4's legacy format", "unpack it with lz4 -d" },
	};
	char found[16];

	if (read_at(parsing->core, 0, found, DECODER_MAGIC_BYTES) && decoder_for(found))
		return error_new(ENOEXEC, "unpack it once", "%s is compressed twice",
				 parsing->name);
	for (const struct wrapping *each = wrappings; each < wrappings + ARRAY_SIZE(wrappings);
	     each++) {
		size_t size = strlen(each->magic);

		if (read_at(parsing->core, each->offset, found, size) &&
		    memcmp(found, each->magic, size) == 0)
			return error_new(ENOEXEC, each->cure, "%s is %s", parsing->name,
					 each->kind);
	}
	return NULL;
}

static struct error *check_header(struct parsing *parsing)
{
	const char *cure =
		"name a core that the kernel or gcore wrote; coredumpctl lists systemd's";
	const char *name = parsing->name;
	Elf64_Ehdr *header = &parsing->header;

	if (!parsing->core->status.st_size)
		return error_new(ENODATA, WHOLE_CORE_CURE, "%s is empty", name);
	if (!read_at(parsing->core, 0, header, SELFMAG) && parsing->core->packed)
		return error_of_cut(parsing, "its header");
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return error_of_wrapping(parsing)
			       ?: error_new(ENOEXEC, cure, "%s is not a core file", name);
	if (!read_at(parsing->core, 0, header, sizeof(*header)))
		return error_of_cut(parsing, "the end of its header");
	if (header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_type != ET_CORE)
		return error_new(ENOEXEC, cure, "%s is a program or a library, not a core file",
				 name);
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return error_new(ENOTSUP, "use gdb for it", "%s is of a 32-bit process", name);
	if (header->e_machine == core_machine && header->e_phentsize == sizeof(Elf64_Phdr))
		return NULL;
	if (header->e_machine == core_machine)
		return error_new(ENOEXEC, cure, "%s has a damaged header", name);
	if (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64)
		return error_new(ENOTSUP, "use gdb for it",
				 "%s is of an architecture other than x86-64 and arm64", name);
	return error_new(ENOTSUP, "read it with the stacktap that is built for that architecture",
			 "%s is of an %s process", name,
			 header->e_machine == EM_X86_64 ? "x86-64" : "arm64");
}

/* A count that does not fit the header is in a section header. The kernel writes that last, but its
 * notes begin where the program headers end, which also tells the count of a cut-off core. */
static uint64_t count_segments(const struct parsing *parsing)
{
	const Elf64_Ehdr *header = &parsing->header;
	Elf64_Shdr section;
	Elf64_Phdr first;

	if (header->e_phnum != PN_XNUM)
		return header->e_phnum;
	if (read_at(parsing->core, header->e_shoff, &section, sizeof(section)))
		return section.sh_info;
	return read_at(parsing->core, header->e_phoff, &first, sizeof(first))
		       ? (first.p_offset - header->e_phoff) / sizeof(first)
		       : PN_XNUM;
}

/* False without memory. */
static bool add_segment(struct parsing *parsing, const Elf64_Phdr *header)
{
	struct core_segment segment = {
		header->p_vaddr,        header->p_vaddr + header->p_memsz,
		header->p_offset,       MIN(header->p_filesz, header->p_memsz),
		header->p_flags & PF_W, header->p_flags & PF_X
	};

	if (header->p_offset > INT64_MAX || header->p_filesz > INT64_MAX)
		return true;
	if (header->p_filesz)
		parsing->promised_size =
			MAX(parsing->promised_size, header->p_offset + header->p_filesz);
	if (header->p_type == PT_NOTE && !parsing->notes.p_filesz)
		parsing->notes = *header;
	return header->p_type != PT_LOAD || segment.start >= segment.end ||
	       vector_push(&parsing->core->segments, segment);
}

static struct error *read_segments(struct parsing *parsing)
{
	uint64_t count = MIN(count_segments(parsing), MAX_SEGMENTS);
	Elf64_Phdr headers[HEADERS_PER_READ];

	for (uint64_t done = 0; done < count; done += HEADERS_PER_READ) {
		size_t part = MIN(count - done, HEADERS_PER_READ);

		if (!read_at(parsing->core, parsing->header.e_phoff + done * sizeof(*headers),
			     headers, part * sizeof(*headers)))
			return error_of_cut(parsing, "its list of threads");
		for (size_t i = 0; i < part; i++) {
			if (!add_segment(parsing, &headers[i]))
				return error_oom();
		}
	}
	vector_sort(&parsing->core->segments, compare_words);
	return NULL;
}

/* These take a note's contents, and give false without memory. */

static bool read_thread(struct core_file *core, uint64_t offset, size_t size)
{
	struct elf_prstatus status;
	struct core_thread thread = { 0 };

	if (size != sizeof(status) || core->threads.count == MAX_THREADS ||
	    !read_at(core, offset, &status, size))
		return true;
	if (!core->threads.count)
		core->signal = status.pr_cursig;
	thread.tid = status.pr_pid & INT32_MAX;
	memcpy(thread.registers, status.pr_reg, sizeof(thread.registers));
	return vector_push(&core->threads, thread);
}

static bool read_auxiliary_vector(struct core_file *core, uint64_t offset, size_t size)
{
	size_t count = MIN(size / sizeof(uint64_t), MAX_AUXILIARY_WORDS);

	if (!vector_reserve(&core->auxiliary_vector, count))
		return false;
	if (count && read_at(core, offset, core->auxiliary_vector.items, count * sizeof(uint64_t)))
		core->auxiliary_vector.count = count;
	return true;
}

/* The note has a count, the unit of offsets, three words for each mapping, and then the paths. */
static bool read_mappings(struct core_file *core, uint64_t offset, size_t size)
{
	if (core->file_note || size > MAX_FILE_NOTE_BYTES || offset + size > core->size)
		return true;
	core->file_note = calloc(1, size + 1);
	if (!core->file_note || !read_at(core, offset, core->file_note, size))
		return core->file_note;

	struct cursor numbers = cursor_over(core->file_note, size);
	uint64_t count = cursor_unsigned(&numbers, sizeof(uint64_t));
	uint64_t unit = cursor_unsigned(&numbers, sizeof(uint64_t));
	size_t path_at = numbers.position + MIN(count, size) * 3 * sizeof(uint64_t);
	for (; count && path_at < size; count--) {
		struct core_mapping mapping = { .path = core->file_note + path_at };

		mapping.start = cursor_unsigned(&numbers, sizeof(uint64_t));
		mapping.end = cursor_unsigned(&numbers, sizeof(uint64_t));
		mapping.file_offset = cursor_unsigned(&numbers, sizeof(uint64_t)) * unit;
		path_at += strlen(mapping.path) + 1;
		if (mapping.start < mapping.end && !vector_push(&core->mappings, mapping))
			return false;
	}
	vector_sort(&core->mappings, compare_words);
	return true;
}

static bool read_note(struct core_file *core, uint32_t type, uint64_t offset, size_t size)
{
	size_t count = core->threads.count;

	if (type == NT_PRSTATUS)
		return read_thread(core, offset, size);
	if (type == NT_AUXV)
		return read_auxiliary_vector(core, offset, size);
	if (type == NT_FILE)
		return read_mappings(core, offset, size);
	if (type == NT_PRPSINFO && size == sizeof(core->process))
		read_at(core, offset, &core->process, size);
	/* The notes that follow a thread's first are that thread's. */
	if (type == NT_SIGINFO && size == sizeof(core->signal_details) && count == 1)
		read_at(core, offset, &core->signal_details, size);
	if (type == NT_ARM_TLS && size >= sizeof(uint64_t) && count)
		read_at(core, offset, &core->threads.items[count - 1].noted_thread_pointer,
			sizeof(uint64_t));
	return true;
}

static struct error *read_notes(struct parsing *parsing)
{
	struct core_file *core = parsing->core;
	uint64_t offset = parsing->notes.p_offset;
	uint64_t end = offset + parsing->notes.p_filesz;
	struct {
		Elf64_Nhdr header;
		char owner[NOTE_ALIGNMENT];
	} note;

	for (size_t i = 0;
	     i < MAX_NOTES && offset < end && read_at(core, offset, &note, sizeof(note)); i++) {
		bool is_of_linux = memcmp(note.owner, "CORE", sizeof(note.owner)) == 0 ||
				   memcmp(note.owner, "LINUX", sizeof(note.owner)) == 0;

		offset += sizeof(note.header) +
			  roundup((uint64_t)note.header.n_namesz, NOTE_ALIGNMENT);
		if (is_of_linux &&
		    !read_note(core, note.header.n_type, offset, note.header.n_descsz))
			return error_oom();
		offset += roundup((uint64_t)note.header.n_descsz, NOTE_ALIGNMENT);
	}
	if (core->threads.count)
		return NULL;
	if (end > core->size || (core->packed && packed_file_is_damaged(core->packed)))
		return error_of_cut(parsing, "its list of threads");
	return error_new(ENOEXEC, "name the core of a Linux process", "%s lists no threads",
			 parsing->name);
}

static void warn_of_losses(const struct parsing *parsing, const struct logger *logger)
{
	const struct core_file *core = parsing->core;
	bool is_damaged = core->packed && packed_file_is_damaged(core->packed);

	if (core->size < parsing->promised_size)
		log_warning(logger,
			    "%s is %s after %" PRIu64 " of %" PRIu64
			    " bytes, so %s may be missing; " WHOLE_CORE_CURE,
			    parsing->name, is_damaged ? "damaged" : "cut off", core->size,
			    parsing->promised_size,
			    parsing->notes.p_offset + parsing->notes.p_filesz > core->size
				    ? "threads and frames"
				    : "frames");
	else if (is_damaged)
		log_warning(logger, "%s is damaged, so what it shows may be wrong; copy it again",
			    parsing->name);
}

struct error *core_file_open(struct core_file *core, int fd, const char *name,
			     const struct logger *logger)
{
	struct parsing parsing = { .core = core, .name = name };
	const struct decoder *decoder = decoder_of(fd);

	core->fd = fd;
	if (fstat(fd, &core->status) != 0)
		return error_system(errno, NULL, "cannot read %s", name);
	if (decoder && !(core->packed = packed_file_new(fd, decoder)))
		return error_oom();
	TRY(check_header(&parsing));
	TRY(read_segments(&parsing));
	core->size = core->packed ? packed_file_measure(core->packed, parsing.promised_size)
				  : (uint64_t)core->status.st_size;
	TRY(read_notes(&parsing));
	warn_of_losses(&parsing, logger);
	return NULL;
}

void core_file_clear(struct core_file *core)
{
	packed_file_free(TAKE(core->packed));
	close_if_open(take_fd(&core->fd));
	vector_free(&core->segments);
	vector_free(&core->mappings);
	vector_free(&core->threads);
	vector_free(&core->auxiliary_vector);
	free(TAKE(core->file_note));
	vector_for_each(path, &core->found_paths)
		free(*path);
	vector_free(&core->found_paths);
}

const struct core_segment *core_file_segment(const struct core_file *core, uint64_t address)
{
	size_t count = vector_count_while(each, &core->segments, each->start <= address);

	return count && address < core->segments.items[count - 1].end
		       ? &core->segments.items[count - 1]
		       : NULL;
}

const struct core_mapping *core_file_mapping(const struct core_file *core, uint64_t address)
{
	size_t count = vector_count_while(each, &core->mappings, each->start <= address);

	return count && address < core->mappings.items[count - 1].end
		       ? &core->mappings.items[count - 1]
		       : NULL;
}

bool core_file_read(const struct core_file *core, uint64_t address, void *buffer, size_t size)
{
	const struct core_segment *segment = core_file_segment(core, address);
	uint64_t skipped = segment ? address - segment->start : 0;

	return segment && skipped < segment->stored_bytes &&
	       size <= segment->stored_bytes - skipped &&
	       read_at(core, segment->offset + skipped, buffer, size);
}

uint64_t core_file_auxiliary(const struct core_file *core, uint64_t type)
{
	for (size_t i = 0; i + 1 < core->auxiliary_vector.count; i += 2) {
		if (core->auxiliary_vector.items[i] == type)
			return core->auxiliary_vector.items[i + 1];
	}
	return 0;
}
