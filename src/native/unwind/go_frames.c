#include "native/unwind/go_frames.h"

#include "native/leb128.h"
#include "native/unwind/go_layout.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define MAX_TABLE_BYTES (512 << 20)
#define MAX_VALUE_CHANGES (1 << 16)

/* Offsets in runtime.pcHeader. */
#define HEADER_FUNCTION_COUNT 8
#define HEADER_TEXT 24
#define HEADER_NAMES 32
#define HEADER_VALUES 56
#define HEADER_FUNCTIONS 64

/* In runtime.moduledata. */
#define MODULE_TEXT 176

/* In runtime._func. */
#define FUNCTION_NAME 4
#define FUNCTION_FRAME_SIZES 16
#define FUNCTION_FLAGS_1_18 37
#define FUNCTION_FLAGS_1_20 41

#define INDEX_ENTRY_BYTES 8
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

struct go_function {
	struct image_symbol extent;
	struct cursor name;
	struct cursor frame_sizes;
	uint8_t flags;
};

static struct cursor tail(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

static uint64_t field(struct cursor cursor, uint64_t offset, size_t width)
{
	cursor_take(&cursor, offset);
	return cursor_unsigned(&cursor, width);
}

static struct cursor section_bytes(const struct image *image, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, name, &header);
	Elf_Data *data =
		section && header.sh_size <= MAX_TABLE_BYTES ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

/* The address that the table counts from. Go 1.26 moved it from the header to the module. */
static uint64_t find_text(const struct image *image, struct cursor header)
{
	uint64_t text = field(header, HEADER_TEXT, WORD_BYTES);
	struct image_symbol symbol;

	if (!text)
		text = field(section_bytes(image, ".go.module"), MODULE_TEXT, WORD_BYTES);
	if (!text && image_find_symbol(image, "runtime.text", &symbol))
		text = symbol.address;
	return text;
}

void go_frames_open(struct go_frames *table, const struct image *image)
{
	struct cursor header = section_bytes(image, ".gopclntab");

	if (!header.size)
		header = section_bytes(image, ".data.rel.ro.gopclntab");

	uint64_t magic = field(header, 0, 4);
	if (magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20)
		return;
	*table = (struct go_frames){
		.image = image,
		.names = tail(header, field(header, HEADER_NAMES, WORD_BYTES)),
		.values = tail(header, field(header, HEADER_VALUES, WORD_BYTES)),
		.functions = tail(header, field(header, HEADER_FUNCTIONS, WORD_BYTES)),
		.text = find_text(image, header),
		.flags_offset = magic == MAGIC_GO_1_18 ? FUNCTION_FLAGS_1_18 : FUNCTION_FLAGS_1_20,
	};
	if (table->text)
		table->count = field(header, HEADER_FUNCTION_COUNT, 4);
}

/* The index has one entry more than there are functions, for the end of the last. */
static uint64_t function_start(const struct go_frames *table, uint64_t position)
{
	return table->text + field(table->functions, position * INDEX_ENTRY_BYTES, 4);
}

static bool find_function(const struct go_frames *table, uint64_t address,
			  struct go_function *function)
{
	uint64_t low = 0;
	uint64_t high = table->count;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (function_start(table, middle + 1) <= address)
			low = middle + 1;
		else
			high = middle;
	}

	uint64_t start = function_start(table, low);
	if (low == table->count || address < start)
		return false;

	struct cursor record =
		tail(table->functions, field(table->functions, low * INDEX_ENTRY_BYTES + 4, 4));
	uint64_t frame_sizes = field(record, FUNCTION_FRAME_SIZES, 4);
	*function = (struct go_function){
		.extent = { start, function_start(table, low + 1) - start },
		.name = tail(table->names, field(record, FUNCTION_NAME, 4)),
		.frame_sizes = tail(table->values, frame_sizes),
		.flags = (uint8_t)field(record, table->flags_offset, 1),
	};
	/* C functions that Go's own linker took in are listed without sizes. */
	return frame_sizes != 0;
}

bool go_frames_function_at(const struct go_frames *table, uint64_t address,
			   struct image_symbol *function)
{
	struct go_function found;

	if (!find_function(table, address, &found))
		return false;
	*function = found.extent;
	return true;
}

static bool is_named(const struct go_function *function, const char *name)
{
	struct cursor cursor = function->name;
	const uint8_t *bytes = cursor_take(&cursor, strlen(name) + 1);

	return bytes && memcmp(bytes, name, strlen(name) + 1) == 0;
}

/* How far the function has moved the stack pointer; negative if unknown. */
static int32_t frame_size_at(const struct go_function *function, uint64_t address)
{
	struct cursor changes = function->frame_sizes;
	uint64_t end = function->extent.address;
	uint32_t size = UINT32_MAX;

	for (int i = 0; i < MAX_VALUE_CHANGES; i++) {
		uint32_t zigzag = (uint32_t)cursor_uleb128(&changes);

		size += -(zigzag & 1) ^ (zigzag >> 1);
		end += cursor_uleb128(&changes) * INSTRUCTION_ALIGNMENT;
		if (changes.failed || (i > 0 && zigzag == 0))
			break;
		if (address < end)
			return size < INT32_MAX - 4 * WORD_BYTES ? (int32_t)size : -1;
	}
	return -1;
}

static bool is_root(const struct go_function *function, bool is_return)
{
	/* mcall parks the goroutine: what it calls is the scheduler's work, on a fresh stack. */
	if (is_return && is_named(function, "runtime.mcall"))
		return true;
	/* Go's own walk ends at its signal handler, but the kernel's frame lies beyond. */
	return (function->flags & FLAG_TOP_FRAME) && !is_named(function, "runtime.sigtramp");
}

static void describe_frame(const struct go_frames *table, const struct go_function *function,
			   uint64_t address, bool is_return, struct unwind_rule *rule)
{
	struct go_frame frame = {
		.image = table->image,
		.address = address,
		.size = frame_size_at(function, address),
		.is_return = is_return,
		.may_have_switched =
			(function->flags & FLAG_WRITES_SP) && address != function->extent.address,
		.is_injected = rule->interrupts_caller || is_named(function, "runtime.sigpanic"),
	};

	/* morestack leaves no link from the new stack to the old. In gogo, the frame pointer is
	 * already that of a function whose place is on neither stack. */
	if (frame.may_have_switched && frame.size == 0)
		rule->switches_stack = true;
	else if (frame.size >= 0)
		go_layout_describe(&frame, rule);
}

bool go_frames_rule_at(const struct go_frames *table, uint64_t address, bool is_return,
		       struct unwind_rule *rule)
{
	struct go_function function;

	/* Go never ends a function with a call, so a return address needs no adjustment. It must
	 * not get one either: preemption makes the address of any instruction a return address. */
	if (!find_function(table, address, &function))
		return false;
	*rule = (struct unwind_rule){ .arrival = ARRIVAL_INJECTED };
	rule->interrupts_caller = is_named(&function, "runtime.asyncPreempt");
	if (is_root(&function, is_return))
		rule->kind = RULE_ROOT;
	else
		describe_frame(table, &function, address, is_return, rule);
	return true;
}
