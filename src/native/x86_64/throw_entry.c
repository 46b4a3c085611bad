#include "native/x86_64/throw_entry.h"

#include "native/unwind/cfi.h"
#include "native/x86_64/decode.h"

#define CHUNK_BYTES 65536
#define OVERLAP_BYTES 16
#define MAX_FUNCTION_BYTES 320
/* These three bound what a crafted file can cost. */
#define MAX_SEGMENTS 4
#define MAX_CONSIDERED 65536
#define MAX_STAMPERS 16

#define CALL_OPCODE 0xe8
#define CALL_BYTES 5
#define UNCAUGHT_COUNT_OFFSET 8 /* in __cxa_eh_globals, by the Itanium C++ ABI */

/* A runtime stamps each exception with its class, "GNUCC++" or "CLNGC++" and a zero. That constant
 * is in __cxa_throw or in a function that it calls. Here, such a function is a stamper. */
static const char classes[][8] = { "\0++CCUNG", "\0++CGNLC" };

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

static bool counts_an_exception(const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->info.mnemonic;

	return operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY && operands[0].size == 32 &&
	       operands[0].mem.disp.value == UNCAUGHT_COUNT_OFFSET &&
	       (mnemonic == ZYDIS_MNEMONIC_INC ||
		(mnemonic == ZYDIS_MNEMONIC_ADD &&
		 operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.u == 1));
}

static bool saves(const struct instruction *instruction, ZydisRegister argument)
{
	return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       instruction->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       instruction->operands[1].reg.value == argument;
}

/* __cxa_throw(object, type, destructor) counts one more uncaught exception and never returns. A
 * rethrow does that too, but has no such arguments. std::make_exception_ptr does neither. */
static bool throws(const struct image *image, const struct image_symbol *function)
{
	struct code_reader reader = { .image = image };
	struct instruction instruction;
	bool has_called = false;
	bool has_type = false;
	bool has_destructor = false;
	bool counts = false;

	for (uint64_t at = 0; at < function->size; at += instruction.info.length) {
		if (at > MAX_FUNCTION_BYTES ||
		    !x86_64_decode(&reader, function->address + at, &instruction) ||
		    instruction.info.mnemonic == ZYDIS_MNEMONIC_RET)
			return false;
		has_called |= instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL;
		has_type |= !has_called && saves(&instruction, ZYDIS_REGISTER_RSI);
		has_destructor |= !has_called && saves(&instruction, ZYDIS_REGISTER_RDX);
		counts |= counts_an_exception(&instruction);
	}
	return has_type && has_destructor && counts;
}

/* Judges the function that holds `address`, and gives its start, or 0. */
static uint64_t consider(struct search *search, uint64_t address)
{
	struct image_symbol function;

	if (search->considered_count++ >= MAX_CONSIDERED ||
	    !cfi_function_at(search->cfi, address, &function))
		return 0;
	if (function.address != search->entry && throws(search->image, &function)) {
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
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		for (const uint8_t *at = bytes;
		     (at = memmem(at, size - (size_t)(at - bytes), classes[i], sizeof(*classes)));
		     at++) {
			uint64_t stamper = consider(search, address + (uint64_t)(at - bytes));

			search->has_class = true;
			if (stamper && search->stamper_count < MAX_STAMPERS)
				search->stampers[search->stamper_count++] = stamper;
		}
	}
}

static void find_callers(struct search *search, const uint8_t *bytes, size_t size, uint64_t address)
{
	for (size_t at = 0; at + CALL_BYTES <= size; at++) {
		int32_t distance;

		if (bytes[at] != CALL_OPCODE)
			continue;
		memcpy(&distance, bytes + at + 1, sizeof(distance));
		for (size_t i = 0; i < search->stamper_count; i++) {
			if (address + at + CALL_BYTES + (uint64_t)(int64_t)distance ==
			    search->stampers[i])
				consider(search, address + at);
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

	if (!may_have_runtime(&search))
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
