#include "python/interpreter/layout.h"

#define POINTER_BYTES 8
#define INT_BYTES 4
#define GENERATOR_RESUMER_DISTANCE 24
#define TABLED_MUTEX_BYTES 40

/* Each version is written as its changes to the one before. */

static void describe_2_7(struct py_layout *layout)
{
	*layout = (struct py_layout){
		.frame_model = PY_FRAMES_HEAP,
		.interpreter_next = 0,
		.interpreter_threads = 8,
		.thread_next = 0,
		.thread_interpreter = 8,
		.thread_frame = 16,
		.thread_id = 144,
		.frame_previous = 24,
		.frame_code = 32,
		.frame_position = 120,
		.frame_position_unit = 1,
		.object_type = 8,
		.object_length = 16,
		.code_file = 80,
		.code_name = 88,
		.code_first_line = 96,
		.code_lines = 104,
		.bytes_data = 36,
	};
}

static void change_to_3_6(struct py_layout *layout)
{
	layout->thread_next = 8;
	layout->thread_interpreter = 16;
	layout->thread_frame = 24;
	layout->thread_id = 152;
	layout->code_first_line = 36;
	layout->code_file = 96;
	layout->code_name = 104;
	layout->code_lines = 112;
	layout->bytes_data = 32;
	layout->str_state = 32;
	layout->str_kind_shift = 2;
	layout->str_ascii_data = 48;
	layout->str_wide_data = 72;
}

static void change_to_3_7(struct py_layout *layout)
{
	layout->thread_id = 176;
	layout->frame_position = 104;
}

static void change_to_3_8(struct py_layout *layout)
{
	layout->code_first_line = 40;
	layout->code_file = 104;
	layout->code_name = 112;
	layout->code_lines = 120;
}

static void change_to_3_9(struct py_layout *layout)
{
	layout->interpreter_collecting = 816;
	layout->frame_generator = 96;
	layout->generator_resumer = 88;
}

static void change_to_3_10(struct py_layout *layout)
{
	layout->frame_position = 96;
	layout->frame_position_unit = 2;
	layout->frame_generator = 88;
	layout->generator_resumer = 80;
}

static void change_to_3_11(struct py_layout *layout)
{
	layout->frame_model = PY_FRAMES_FLAGGED;
	layout->interpreter_threads = 16;
	layout->interpreter_collecting = 848;
	layout->thread_frame = 56;
	layout->thread_id = 152;
	layout->cframe_frame = 8;
	layout->cframe_previous = 16;
	layout->frame_previous = 48;
	layout->frame_position = 56;
	layout->frame_is_entry = 68;
	layout->frame_owner = 69;
	layout->frame_object = 40;
	layout->frame_generator = 0;
	layout->code_first_line = 72;
	layout->code_file = 112;
	layout->code_name = 120;
	layout->code_qualname = 128;
	layout->code_lines = 136;
	layout->code_first_traceable = 168;
	layout->code_bytecode = 184;
}

static void change_to_3_12(struct py_layout *layout)
{
	layout->frame_model = PY_FRAMES_ENTRY;
	layout->interpreter_threads = 72;
	layout->interpreter_collecting = 312;
	layout->thread_status = 24;
	layout->thread_gil = 24;
	layout->thread_gil_mask = 1 << 4; /* `active`, which takes the GIL */
	layout->thread_id = 136;
	layout->cframe_frame = 0;
	layout->cframe_previous = 8;
	layout->frame_code = 0;
	layout->frame_previous = 8;
	layout->frame_is_entry = 0;
	layout->frame_owner = 70;
	layout->frame_object = 48;
	layout->code_first_line = 68;
	layout->code_version = 92;
	layout->code_first_traceable = 176;
	layout->code_bytecode = 192;
	layout->str_ascii_data = 40;
	layout->str_wide_data = 56;
}

static const struct {
	uint8_t minor;
	void (*apply)(struct py_layout *layout);
} changes[] = {
	{ 6, change_to_3_6 },   { 7, change_to_3_7 },   { 8, change_to_3_8 },
	{ 9, change_to_3_9 },   { 10, change_to_3_10 }, { 11, change_to_3_11 },
	{ 12, change_to_3_12 },
};

/* Members have been added to `_PyRuntime` within a minor version, so a row with a size holds only
 * for that size. The head of the list comes before all such members. Up to 3.11 the GIL's two
 * mutexes come between `collecting` and the holder. */
static const struct {
	uint8_t minor;
	uint16_t size;
	struct python_runtime_layout members;
} runtimes[] = {
	{ 7, 1424, { 24, .gil_holder = 1392, .thread_key = 1416, .collecting = 544 } },
	{ 7, 1520, { 24, .gil_holder = 1480, .thread_key = 1504, .collecting = 632 } },
	{ 8, 1464, { 32, .gil_holder = 1368, .thread_key = 1392, .collecting = 544 } },
	{ 9, 656, { 32, .gil_holder = 568, .thread_key = 584 } },
	{ 10, 672, { 32, .gil_holder = 568, .thread_key = 584 } },
	{ 11, 0, { 40, .gil_holder = 576, .thread_key = 592 } },
	{ 12, 0, { 40, .thread_key = 1544 } },
};

static void describe_from_tables(const struct python_version *version, uint64_t runtime_size,
				 uint32_t mutex_bytes, struct python_layout *layout)
{
	uint32_t growth = version->minor <= 11 ? 2 * (mutex_bytes - TABLED_MUTEX_BYTES) : 0;

	describe_2_7(&layout->walker);
	if (version->major == 2)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(changes) && changes[i].minor <= version->minor; i++)
		changes[i].apply(&layout->walker);

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		if (runtimes[i].minor != version->minor)
			continue;
		layout->runtime.interpreters = runtimes[i].members.interpreters;
		if (runtimes[i].size && runtimes[i].size + growth != runtime_size)
			continue;
		layout->runtime = runtimes[i].members;
		layout->runtime.gil_holder += growth;
		layout->runtime.thread_key += growth;
	}
}

/* The walker's offsets are narrow, and it reads a word from each. */
#define MAX_NARROW_OFFSET (UINT8_MAX - POINTER_BYTES)

struct debug_reader {
	const struct python_debug_offsets *debug;
	bool failed;
};

static uint32_t checked(struct debug_reader *reader, int64_t offset, uint32_t limit)
{
	reader->failed |= offset < 0 || offset > limit;
	return (uint32_t)offset;
}

/* What the interpreter does not publish lies at a fixed distance from something that it does. */
static uint8_t beside(struct debug_reader *reader, enum python_debug_member member, int distance)
{
	return (uint8_t)checked(reader, (int64_t)reader->debug->values[member] + distance,
				MAX_NARROW_OFFSET);
}

static uint8_t at(struct debug_reader *reader, enum python_debug_member member)
{
	return beside(reader, member, 0);
}

static void describe_threads(struct debug_reader *reader, const struct python_version *version,
			     struct py_layout *layout)
{
	const uint32_t *values = reader->debug->values;
	int64_t collecting =
		(int64_t)values[PY_DEBUG_INTERPRETER_GC] + values[PY_DEBUG_GC_COLLECTING];

	layout->interpreter_next = checked(reader, values[PY_DEBUG_INTERPRETER_NEXT], UINT16_MAX);
	layout->interpreter_threads =
		checked(reader, values[PY_DEBUG_INTERPRETER_THREADS_HEAD], UINT16_MAX);
	layout->interpreter_collecting = checked(reader, collecting, UINT16_MAX);
	layout->thread_next = at(reader, PY_DEBUG_THREAD_NEXT);
	layout->thread_interpreter = at(reader, PY_DEBUG_THREAD_INTERP);
	layout->thread_frame = at(reader, PY_DEBUG_THREAD_CURRENT_FRAME);
	layout->thread_id = at(reader, PY_DEBUG_THREAD_THREAD_ID);
	layout->thread_status = at(reader, PY_DEBUG_THREAD_STATUS);

	/* `holds_gil` began as a bit of the status, and became the int after it. */
	bool is_bit = version->minor == 13;
	layout->thread_gil = beside(reader, PY_DEBUG_THREAD_STATUS, is_bit ? 0 : INT_BYTES);
	layout->thread_gil_mask = is_bit ? 1 << 5 : UINT8_MAX;

	reader->failed |= MAX(layout->thread_frame, layout->thread_gil) >= layout->thread_id;
}

static void describe_code(struct debug_reader *reader, const struct python_version *version,
			  struct py_layout *layout)
{
	bool has_copies = version->is_free_threaded && version->minor >= 14;

	layout->frame_previous = at(reader, PY_DEBUG_FRAME_PREVIOUS);
	layout->frame_code = at(reader, PY_DEBUG_FRAME_EXECUTABLE);
	layout->frame_position = at(reader, PY_DEBUG_FRAME_INSTR_PTR);
	layout->frame_owner = at(reader, PY_DEBUG_FRAME_OWNER);
	layout->frame_object = beside(reader, PY_DEBUG_FRAME_INSTR_PTR, -POINTER_BYTES);
	layout->code_file = at(reader, PY_DEBUG_CODE_FILENAME);
	layout->code_name = at(reader, PY_DEBUG_CODE_NAME);
	layout->code_qualname = at(reader, PY_DEBUG_CODE_QUALNAME);
	layout->code_lines = at(reader, PY_DEBUG_CODE_LINETABLE);
	layout->code_first_line = at(reader, PY_DEBUG_CODE_FIRSTLINENO);
	layout->code_version = beside(reader, PY_DEBUG_CODE_LOCALSPLUSNAMES, -INT_BYTES);
	layout->code_bytecode = at(reader, PY_DEBUG_CODE_CO_CODE_ADAPTIVE);
	layout->code_first_traceable = beside(reader, PY_DEBUG_CODE_CO_CODE_ADAPTIVE,
					      (has_copies ? -3 : -2) * POINTER_BYTES);
	if (has_copies) {
		layout->frame_bytecode_index = at(reader, PY_DEBUG_FRAME_TLBC_INDEX);
		layout->code_bytecode_copies = at(reader, PY_DEBUG_CODE_CO_TLBC);
	}

	reader->failed |= layout->frame_position >= layout->frame_owner ||
			  layout->code_lines >= layout->code_bytecode;
}

static void describe_objects(struct debug_reader *reader, const struct python_version *version,
			     struct py_layout *layout)
{
	layout->object_type = at(reader, PY_DEBUG_OBJECT_OB_TYPE);
	layout->object_length = at(reader, PY_DEBUG_BYTES_OB_SIZE);
	layout->bytes_data = at(reader, PY_DEBUG_BYTES_OB_SVAL);
	layout->str_state = at(reader, PY_DEBUG_UNICODE_STATE);
	layout->str_kind_shift = version->is_free_threaded && version->minor >= 14 ? 8 : 2;
	layout->str_ascii_data = at(reader, PY_DEBUG_UNICODE_ASCIIOBJECT_SIZE);
	layout->str_wide_data =
		beside(reader, PY_DEBUG_UNICODE_ASCIIOBJECT_SIZE, 2 * POINTER_BYTES);

	/* These agree only if the members were counted right all the way down. */
	reader->failed |= at(reader, PY_DEBUG_UNICODE_LENGTH) != layout->object_length ||
			  at(reader, PY_DEBUG_OBJECT_SIZE) != layout->object_length;
}

static bool describe_from_debug_offsets(const struct python_version *version,
					const struct python_debug_offsets *debug,
					struct python_layout *layout)
{
	const uint32_t from_list_to_key = 1528;
	struct debug_reader reader = { .debug = debug };

	layout->walker.frame_model = PY_FRAMES_ENTRY;
	describe_threads(&reader, version, &layout->walker);
	describe_code(&reader, version, &layout->walker);
	describe_objects(&reader, version, &layout->walker);
	layout->runtime.interpreters = debug->values[PY_DEBUG_RUNTIME_INTERPRETERS_HEAD];
	if (version->minor <= 14)
		layout->runtime.thread_key = layout->runtime.interpreters + from_list_to_key;
	return !reader.failed;
}

bool python_layout_of(const struct python_version *version, uint64_t runtime_size,
		      uint32_t mutex_bytes, const struct python_debug_offsets *debug,
		      struct python_layout *layout)
{
	struct py_layout *walker = &layout->walker;

	*layout = (struct python_layout){ 0 };
	if (!python_is_at_least(version, 3, 13))
		describe_from_tables(version, runtime_size, mutex_bytes, layout);
	else if (!describe_from_debug_offsets(version, debug, layout))
		return false;

	if (walker->frame_model == PY_FRAMES_HEAP) {
		walker->code_qualname = walker->code_name;
		walker->frame_object_line = walker->frame_position + INT_BYTES;
		walker->frame_size = walker->frame_object_line + INT_BYTES;
		walker->code_size = walker->code_lines + POINTER_BYTES;
	} else {
		walker->frame_object_line = walker->object_length + 3 * POINTER_BYTES;
		walker->generator_resumer = GENERATOR_RESUMER_DISTANCE;
		walker->frame_size = walker->frame_owner + 1;
		walker->code_size = walker->code_bytecode;
	}
	return true;
}
