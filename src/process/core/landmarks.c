#include "process/core/landmarks.h"

#include <elf.h>

#define MAX_START_BYTES (8 << 20) /* more than exec allows */
#define MAX_HANDLER_BYTES (256 << 10)
#define MAX_SIGNAL_STACK_BYTES (1 << 30)
#define SIGNAL_STACK_DISARMS (1U << 31)

/* From its low end, the start of the main stack has the count of arguments, the pointers to them,
 * those to the environment, the auxiliary vector, random bytes, the platform's name, a gap, the
 * arguments, the environment and the program's path. Each list of pointers ends with NULL. */
struct stack_start {
	const struct core_file *core;
	uint64_t strings_start; /* at the platform's name */
	uint64_t strings_end;
	uint64_t count_address;
	uint64_t argument_count;
	uint64_t first_argument; /* the lowest pointers to strings; `strings_end` without any */
	uint64_t first_variable;
};

/* 1 if it cannot be read, which is neither NULL nor an address. */
static uint64_t word_at(const struct core_file *core, uint64_t address)
{
	uint64_t word;

	return core_file_read(core, address, &word, sizeof(word)) ? word : 1;
}

static uint64_t find_auxiliary_vector(const struct core_file *core)
{
	const uint64_t step = sizeof(uint64_t);
	size_t size = core->auxiliary_vector.count * step;
	uint64_t random = core_file_auxiliary(core, AT_RANDOM);
	uint64_t head[4];

	if (!random || size < sizeof(head))
		return 0;
	for (uint64_t back = sizeof(head); back < size + PAGE_BYTES; back += step) {
		uint64_t address = random - random % step - back;

		if (core_file_read(core, address, head, sizeof(head)) &&
		    memcmp(head, core->auxiliary_vector.items, sizeof(head)) == 0)
			return address;
	}
	return 0;
}

/* The program may have changed any pointer, but only the count is a small number. */
static bool find_count(struct stack_start *start, uint64_t vector)
{
	const uint64_t step = sizeof(uint64_t);

	for (uint64_t back = step; vector && back < MAX_START_BYTES; back += step) {
		uint64_t word;

		if (!core_file_read(start->core, vector - back, &word, sizeof(word)))
			return false;
		if (word && word < back / step) {
			start->count_address = vector - back;
			start->argument_count = word;
			break;
		}
	}
	start->first_argument = start->first_variable = start->strings_end;
	for (uint64_t i = 1; start->count_address && start->count_address + i * step < vector;
	     i++) {
		uint64_t pointer = word_at(start->core, start->count_address + i * step);
		uint64_t *lowest = i <= start->argument_count ? &start->first_argument
							      : &start->first_variable;

		if (pointer > start->strings_start)
			*lowest = MIN(*lowest, pointer);
	}
	return start->count_address;
}

static void copy_words(const struct core_file *core, uint64_t start, uint64_t end,
		       word_block *words)
{
	if (start >= end || end - start > MAX_START_BYTES ||
	    !vector_reserve(words, end - start + 1) ||
	    !core_file_read(core, start, words->items, end - start))
		return;
	words->count = end - start;
	words->items[words->count] = '\0';
}

/* A program that sets its title may point its arguments elsewhere, and leaves the title here. */
static uint64_t find_title(const struct stack_start *start)
{
	word_block words = { 0 };
	size_t at = 0;

	copy_words(start->core, start->strings_start, start->first_variable, &words);
	while (at < words.count && words.items[at])
		at++;
	while (at < words.count && !words.items[at])
		at++;
	vector_free(&words);
	return at ? start->strings_start + at : start->strings_end;
}

/* Whatever follows the arguments is the environment, which must not be shown as part of them. */
static void keep_first_words(word_block *words, uint64_t count)
{
	size_t end = 0;

	for (; count && end < words->count; count--)
		end += strlen(words->items + end) + 1;
	words->count = MIN(words->count, end);
}

uint64_t core_find_start(const struct core_file *core, struct process_remains *remains)
{
	struct stack_start start = { .core = core,
				     .strings_start = core_file_auxiliary(core, AT_PLATFORM),
				     .strings_end = core_file_auxiliary(core, AT_EXECFN) };

	if (!start.strings_start || !find_count(&start, find_auxiliary_vector(core)))
		return core_file_auxiliary(core, AT_RANDOM) & ~(uint64_t)(sizeof(uint64_t) - 1);
	copy_words(core, MIN(start.first_argument, find_title(&start)), start.first_variable,
		   &remains->arguments);
	keep_first_words(&remains->arguments, start.argument_count);
	copy_words(core, start.first_variable, start.strings_end, &remains->environment);
	return start.count_address;
}

/* The context that the kernel puts near the top of a signal stack describes that very stack. */
void core_find_signal_stack(const struct core_file *core, uint64_t sp,
			    struct stack_landmarks *landmarks)
{
	const uint64_t depth = SIGNAL_CONTEXT_LEAST_DEPTH +
			       (uint64_t)SIGNAL_CONTEXT_SEARCH_STEPS * SIGNAL_CONTEXT_ALIGNMENT;
	const struct core_segment *segment = core_file_segment(core, sp);
	size_t size = segment ? MIN(segment->end - sp, MAX_HANDLER_BYTES) : 0;
	AUTO_FREE uint8_t *bytes = size ? malloc(size) : NULL;
	struct {
		uint64_t link;
		stack_t stack;
	} found;

	if (!bytes || !core_file_read(core, sp, bytes, size))
		return;
	for (size_t at = -sp % sizeof(uint64_t); at + sizeof(found) <= size;
	     at += sizeof(uint64_t)) {
		memcpy(&found, bytes + at, sizeof(found));

		uint64_t low = (uint64_t)found.stack.ss_sp;
		if (found.link || found.stack.ss_flags & ~(SS_ONSTACK | SIGNAL_STACK_DISARMS) ||
		    found.stack.ss_size > MAX_SIGNAL_STACK_BYTES ||
		    sp - low >= found.stack.ss_size ||
		    low + found.stack.ss_size - (sp + at) > depth)
			continue;
		landmarks->signal_stack = low;
		landmarks->signal_stack_size = found.stack.ss_size;
		return;
	}
}
