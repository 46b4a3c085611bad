#include "watch/notes.h"

#include "base/cursor.h"

static const struct note *find_other(const struct notes *notes, enum note_kind kind,
				     uint64_t address)
{
	vector_for_each(note, &notes->others) {
		if ((*note)->kind == kind && (*note)->address == address)
			return *note;
	}
	return NULL;
}

static bool read_copy(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct notes *notes = memory->context;

	for (size_t i = vector_count_while(note, &notes->copies, (*note)->address <= address);
	     i--;) {
		const struct note *note = notes->copies.items[i];
		uint64_t offset = address - note->address;

		if (offset >= MAX_NOTE_BYTES)
			break;
		if (offset + size <= note->size) {
			memcpy(buffer, (const uint8_t *)(note + 1) + offset, size);
			return true;
		}
	}
	return find_other(notes, NOTE_CONSTANT, address) &&
	       *constants_text(&notes->constants, address, buffer, size);
}

static int by_address(const void *left, const void *right)
{
	uint64_t first = (*(const struct note *const *)left)->address;
	uint64_t second = (*(const struct note *const *)right)->address;

	return (first > second) - (first < second);
}

bool notes_open(struct notes *notes, const struct sample *sample, struct constants constants)
{
	struct cursor cursor = cursor_over(sample->notes, sample->event->notes_bytes);

	*notes = (struct notes){ .memory = { .read = read_copy, .context = notes },
				 .constants = constants };
	while (cursor_has_more(&cursor)) {
		const struct note *note = (const void *)cursor_take(&cursor, sizeof(*note));

		if (!note || !cursor_take(&cursor, PADDED(note->size)))
			break;
		if (!vector_push(note->kind == NOTE_BYTES ? &notes->copies : &notes->others, note))
			return false;
	}
	vector_sort(&notes->copies, by_address);
	return true;
}

uint64_t notes_module_of(const struct notes *notes, uint64_t type)
{
	const struct note *note = find_other(notes, NOTE_MODULE, type);
	const uint64_t *module = note ? note_contents(note, sizeof(*module)) : NULL;

	return module ? *module : 0;
}

void notes_clear(struct notes *notes)
{
	vector_free(&notes->copies);
	vector_free(&notes->others);
}
