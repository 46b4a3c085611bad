#include "native/throw_entry.h"

#include "native/throw_code.h"
#include "native/unwind/cfi.h"

#define CHUNK_BYTES 65536
#define OVERLAP_BYTES 16
/* These three bound what a crafted file can cost. */
#define MAX_SEGMENTS 4
#define MAX_CONSIDERED 65536
#define MAX_STAMPERS 16

/* A stamper is a function that has the class of exceptions in its code. */
struct search {
	const struct image *image;
	struct cfi *cfi;
	bool has_import;
	bool has_class;
	uint64_t stampers[MAX_STAMPERS];
	size_t stamper_count;
	size_t considered_count;
	uint64_t entry;
	bool is_ambiguous;
};

typedef void chunk_visitor(struct search *search, const uint8_t *bytes, size_t size,
			   uint64_t address);

static void scan(struct search *search, uint64_t address, uint64_t size, chunk_visitor *visit)
{
	AUTO_FREE uint8_t *bytes = malloc(CHUNK_BYTES);

	for (uint64_t done = 0; bytes && done < size; done += CHUNK_BYTES - OVERLAP_BYTES) {
		size_t length = MIN(size - done, CHUNK_BYTES);

		if (!image_read(search->image, address + done, bytes, length))
			return;
		visit(search, bytes, length, address + done);
	}
}

static void scan_code(struct search *search, chunk_visitor *visit)
{
	GElf_Phdr segment;

	for (int i = 0, left = MAX_SEGMENTS;
	     left && gelf_getphdr(image_elf(search->image), i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		scan(search, segment.p_vaddr, segment.p_filesz, visit);
		left--;
	}
}

/* Judges the function that holds `address`, and gives its start, or 0. */
static uint64_t consider(struct search *search, uint64_t address)
{
	struct image_symbol function;

	if (search->considered_count++ >= MAX_CONSIDERED ||
	    !cfi_function_at(search->cfi, address, &function))
		return 0;
	if (function.address != search->entry && throw_code_throws(search->image, &function)) {
		search->is_ambiguous |= search->entry != 0;
		search->entry = function.address;
	}
	return function.address;
}

static void find_import(struct search *search, const uint8_t *bytes, size_t size, uint64_t address)
{
	(void)address;
	search->has_import |= !!memmem(bytes, size, "\0__cxa_throw", sizeof("\0__cxa_throw"));
}

static void find_stampers(struct search *search, const uint8_t *bytes, size_t size,
			  uint64_t address)
{
	for (size_t runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		for (const uint8_t *at = bytes;
		     (at = throw_code_find_class(at, size - (size_t)(at - bytes), runtime));
		     at += INSTRUCTION_ALIGNMENT) {
			uint64_t stamper = consider(search, address + (uint64_t)(at - bytes));

			search->has_class = true;
			if (stamper && search->stamper_count < MAX_STAMPERS)
				search->stampers[search->stamper_count++] = stamper;
		}
	}
}

static void find_callers(struct search *search, const uint8_t *bytes, size_t size, uint64_t address)
{
	uint64_t callee;

	for (const uint8_t *at = bytes;
	     (at = throw_code_find_call(at, size - (size_t)(at - bytes),
					address + (uint64_t)(at - bytes), &callee));
	     at += INSTRUCTION_ALIGNMENT) {
		for (size_t i = 0; i < search->stamper_count; i++) {
			if (callee == search->stampers[i])
				consider(search, address + (uint64_t)(at - bytes));
		}
	}
}

/* Most files need not be read: they use a shared runtime, or have no exceptions at all. */
static bool may_have_runtime(struct search *search)
{
	GElf_Shdr names;

	if (image_section(search->image, ".text", NULL) &&
	    !image_section(search->image, ".gcc_except_table", NULL))
		return false;
	if (image_section(search->image, ".dynstr", &names))
		scan(search, names.sh_addr, names.sh_size, find_import);
	return !search->has_import;
}

enum throw_entry throw_entry_find(const struct image *image, uint64_t *offset)
{
	struct search search = { .image = image };

	if (!image_is_native(image) || !may_have_runtime(&search))
		return THROW_ENTRY_NONE;
	search.cfi = cfi_new(image);
	if (!search.cfi)
		return THROW_ENTRY_UNKNOWN;
	scan_code(&search, find_stampers);
	if (search.stamper_count)
		scan_code(&search, find_callers);
	cfi_free(search.cfi);
	if (!search.has_class)
		return THROW_ENTRY_NONE;
	return search.entry && !search.is_ambiguous &&
			       image_file_offset(image, search.entry, 1, offset)
		       ? THROW_ENTRY_FOUND
		       : THROW_ENTRY_UNKNOWN;
}
