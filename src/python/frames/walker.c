#include "python/frames/walker.h"

#include "base/table.h"
#include "base/vector.h"
#include "bpf/python/task.h"
#include "bpf/python/walk.h"

/* Beyond this many ids the walker starts afresh, at the price of copying code again. */
#define MAX_REMEMBERED_CODES 65536
/* Code that does not fit into one walk's copies is unknown until a later walk. */
#define MAX_COPIED_BYTES (32 << 20)

struct python_walker {
	struct py_walk walk; /* first, so that the hooks find the rest */
	const struct memory *memory;
	struct managed_frame *frames;
	uint64_t *frame_addresses;
	uint64_t *code_addresses;
	struct table handed_out;
	VECTOR(struct code_copy) codes;
	size_t copied_bytes;
};

static struct python_walker *walker_of(struct py_walk *walk)
{
	return (struct python_walker *)walk;
}

static bool read_target(void *target, void *buffer, __u32 size, __u64 address)
{
	return memory_read(target, address, buffer, size);
}

PY_INLINE bool py_read(struct py_walk *walk, void *buffer, __u32 size, __u64 address)
{
	return memory_read(walker_of(walk)->memory, address, buffer, size);
}

PY_INLINE struct managed_frame *py_frame_at(struct py_walk *walk, __u32 index)
{
	return &walker_of(walk)->frames[index];
}

PY_INLINE void py_note_addresses(struct py_walk *walk, __u32 index, __u64 frame, __u64 code)
{
	walker_of(walk)->frame_addresses[index] = frame;
	walker_of(walk)->code_addresses[index] = code;
}

/* Lays `walk->code` out as the BPF program does. NULL if it cannot be read. */
static struct code_record *copy_code(struct python_walker *walker, size_t *size)
{
	const struct py_code *code = &walker->walk.code;

	*size = sizeof(struct code_record);
	for (size_t part = 0; part < PY_PART_COUNT; part++)
		*size += PADDED(code->parts[part].size);
	if (walker->copied_bytes + *size > MAX_COPIED_BYTES)
		return NULL;

	AUTO_FREE struct code_record *record = calloc(1, *size);
	if (!record)
		return NULL;
	record->type = RECORD_CODE;
	record->space = walker->walk.space;
	record->code = *code;

	uint8_t *next = (uint8_t *)(record + 1);
	for (const struct py_text *text = code->parts; text < code->parts + PY_PART_COUNT; text++) {
		if (text->size && !memory_read(walker->memory, text->address, next, text->size))
			return NULL;
		next += PADDED(text->size);
	}
	return TAKE(record);
}

PY_INLINE bool py_secure_code(struct py_walk *walk)
{
	struct python_walker *walker = walker_of(walk);
	size_t size;

	if (table_find(&walker->handed_out, &walk->code.id, sizeof(walk->code.id)))
		return true;
	if (!py_describe_code(walk) || !vector_reserve(&walker->codes, walker->codes.count + 1))
		return false;

	struct code_record *record = copy_code(walker, &size);
	if (!record || !table_add(&walker->handed_out, &walk->code.id, sizeof(walk->code.id), 0)) {
		free(record);
		return false;
	}
	walker->copied_bytes += size;
	return code_copy_parse(record, size, &walker->codes.items[walker->codes.count++]);
}

static void drop_copies(struct python_walker *walker)
{
	vector_for_each(code, &walker->codes)
		free((void *)code->head);
	walker->codes.count = 0;
	walker->copied_bytes = 0;
}

struct python_walker *python_walker_new(uint32_t max_frames)
{
	struct python_walker *walker = calloc(1, sizeof(*walker));

	if (!walker)
		return NULL;
	walker->walk.max_frames = max_frames;
	walker->frames = calloc(MAX(max_frames, 1), sizeof(*walker->frames));
	walker->frame_addresses = calloc(MAX(max_frames, 1), sizeof(*walker->frame_addresses));
	walker->code_addresses = calloc(MAX(max_frames, 1), sizeof(*walker->code_addresses));
	if (!walker->frames || !walker->frame_addresses || !walker->code_addresses) {
		python_walker_free(walker);
		return NULL;
	}
	return walker;
}

void python_walker_free(struct python_walker *walker)
{
	if (!walker)
		return;
	python_walker_forget(walker);
	vector_free(&walker->codes);
	free(walker->frames);
	free(walker->frame_addresses);
	free(walker->code_addresses);
	free(walker);
}

void python_walker_walk(struct python_walker *walker, const struct python_runtime *runtime,
			const struct memory *memory, const struct python_thread *thread,
			struct python_walk *result)
{
	struct py_walk *walk = &walker->walk;

	drop_copies(walker);
	if (table_count(&walker->handed_out) > MAX_REMEMBERED_CODES)
		python_walker_forget(walker);
	walker->memory = memory;
	walk->interpreter = runtime->interpreter;
	walk->space = thread->space;
	py_set_thread(walk, (void *)memory, thread->thread_pointer);
	walk->thread_hint = thread->hint;
	py_walk_thread(walk);
	if (walk->interpreter.asyncio.task_type)
		py_find_task(walk);
	*result = (struct python_walk){
		.stack = walk->stack,
		.frames = walker->frames,
		.frame_addresses = walker->frame_addresses,
		.code_addresses = walker->code_addresses,
		.codes = walker->codes.items,
		.code_count = walker->codes.count,
		.task = &walker->walk.task_search.task,
		.task_address = walk->task_search.running,
	};
}

size_t python_walk_count_remaining(const struct python_walk *walk,
				   const struct managed_frame *earlier, size_t earlier_count)
{
	size_t count = 0;

	while (count < earlier_count && count < walk->stack.frame_count) {
		const struct managed_frame *then = &earlier[earlier_count - 1 - count];
		const struct managed_frame *now =
			&walk->frames[walk->stack.frame_count - 1 - count];

		if (then->code_id != now->code_id)
			break;
		count++;
		if (then->position != now->position)
			break;
	}
	return count;
}

uint64_t python_thread_ident(const struct memory *memory, uint64_t thread_pointer)
{
	__u64 room[THREAD_ID_ROOM];

	return thread_id_of((void *)memory, thread_pointer, room);
}

static void forget_known_codes(struct python_walker *walker)
{
	memset(walker->walk.known_codes, 0, sizeof(walker->walk.known_codes));
}

void python_walker_retract(struct python_walker *walker)
{
	forget_known_codes(walker);
	vector_for_each(code, &walker->codes) {
		const __u64 *id = &code->head->code.id;

		table_remove(&walker->handed_out, table_find(&walker->handed_out, id, sizeof(*id)));
	}
	drop_copies(walker);
}

void python_walker_forget(struct python_walker *walker)
{
	drop_copies(walker);
	forget_known_codes(walker);
	table_clear(&walker->handed_out);
}
