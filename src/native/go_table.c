#include "native/go_table.h"

#include <stdio.h>

#include "native/arch.h"
#include "native/leb128.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define MAX_TABLE_BYTES (512 << 20)
#define MAX_VALUE_CHANGES (1 << 16)
#define MAX_STRING_BYTES (64 << 10)

#define WORD sizeof(uint64_t)

/* Offsets in runtime.pcHeader. */
#define HEADER_FUNCTION_COUNT 8
#define HEADER_TEXT 24
#define HEADER_NAMES 32
#define HEADER_UNITS 40
#define HEADER_FILES 48
#define HEADER_VALUES 56
#define HEADER_FUNCTIONS 64
#define HEADER_BYTES 72

/* In runtime.moduledata. */
#define MODULE_TEXT 176

#define INDEX_ENTRY_BYTES 8

/* In the two arrays that follow runtime._func. */
#define SERIES_OF_INLINING 2
#define DATA_OF_INLINING 3

#define BUILD_INFO_VERSION 32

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

static struct cursor section_bytes(const struct image *image, const char *name, uint64_t *address)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, name, &header);
	Elf_Data *data =
		section && header.sh_size <= MAX_TABLE_BYTES ? elf_getdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return cursor_over(NULL, 0);
	if (address)
		*address = header.sh_addr;
	return cursor_over(data->d_buf, data->d_size);
}

static enum go_format format_of(struct cursor header)
{
	/* The magic is followed by two zeroes, and by the sizes of an instruction and a pointer. */
	const uint64_t sizes = (uint64_t)INSTRUCTION_ALIGNMENT << 48 | WORD << 56;
	uint64_t start = field(header, 0, WORD);

	if (start == (sizes | MAGIC_GO_1_18))
		return GO_FORMAT_1_18;
	return start == (sizes | MAGIC_GO_1_20) ? GO_FORMAT_1_20 : GO_FORMAT_UNKNOWN;
}

/* Up to Go 1.25, a C linker merges the table of position-independent code into a larger section. */
static struct cursor search_header(const struct image *image, uint64_t *address)
{
	struct cursor data = section_bytes(image, ".data.rel.ro", address);

	for (; cursor_has_more(&data); cursor_take(&data, WORD), *address += WORD) {
		if (format_of(data) != GO_FORMAT_UNKNOWN &&
		    field(data, HEADER_NAMES, WORD) - HEADER_BYTES < HEADER_BYTES)
			return data;
	}
	return cursor_over(NULL, 0);
}

/* The address that the table counts from. Go 1.26 moved it from the header to the module. */
static uint64_t find_text(const struct image *image, struct cursor header)
{
	uint64_t text = field(header, HEADER_TEXT, WORD);
	struct image_symbol symbol;

	if (!text)
		text = field(section_bytes(image, ".go.module", NULL), MODULE_TEXT, WORD);
	if (!text && image_find_symbol(image, "runtime.text", &symbol))
		text = symbol.address;
	return text;
}

void go_table_open(struct go_table *table, const struct image *image)
{
	uint64_t address = 0;
	struct cursor header = section_bytes(image, ".gopclntab", &address);

	if (!header.size)
		header = section_bytes(image, ".data.rel.ro.gopclntab", &address);
	if (!header.size && !section_bytes(image, ".go.buildinfo", NULL).size)
		return;
	if (!header.size)
		header = search_header(image, &address);

	*table = (struct go_table){
		.image = image,
		.format = format_of(header),
		.address = address,
		.names_address = address + field(header, HEADER_NAMES, WORD),
		.names = tail(header, field(header, HEADER_NAMES, WORD)),
		.units = tail(header, field(header, HEADER_UNITS, WORD)),
		.files = tail(header, field(header, HEADER_FILES, WORD)),
		.values = tail(header, field(header, HEADER_VALUES, WORD)),
		.functions = tail(header, field(header, HEADER_FUNCTIONS, WORD)),
		.text = find_text(image, header),
	};
	if (!table->text)
		table->format = GO_FORMAT_UNKNOWN;
	if (table->format != GO_FORMAT_UNKNOWN)
		table->count = field(header, HEADER_FUNCTION_COUNT, 4);
}

/* The index has one entry more than there are functions, for the end of the last. */
static uint64_t function_start(const struct go_table *table, uint64_t position)
{
	return table->text + field(table->functions, position * INDEX_ENTRY_BYTES, 4);
}

static uint32_t next_number(struct cursor *record)
{
	return (uint32_t)cursor_unsigned(record, 4);
}

bool go_table_function(const struct go_table *table, uint64_t position,
		       struct go_function *function)
{
	uint64_t start = function_start(table, position);
	struct cursor record = /* a runtime._func */
		tail(table->functions,
		     field(table->functions, position * INDEX_ENTRY_BYTES + 4, 4));

	*function = (struct go_function){ .extent = { start, function_start(table, position + 1) -
								     start } };
	cursor_take(&record, 4);
	function->name = next_number(&record);
	cursor_take(&record, 8);
	function->size_series = next_number(&record);
	function->file_series = next_number(&record);
	function->line_series = next_number(&record);

	uint64_t series_count = next_number(&record);
	function->unit = next_number(&record);
	if (table->format != GO_FORMAT_1_18)
		function->start_line = next_number(&record);
	function->flags = (uint8_t)field(record, 1, 1);

	uint64_t data_count = field(record, 3, 1);
	cursor_take(&record, 4);
	if (series_count > SERIES_OF_INLINING && data_count > DATA_OF_INLINING) {
		function->inlining_series = (uint32_t)field(record, 4 * SERIES_OF_INLINING, 4);
		function->inlined_calls =
			(uint32_t)field(record, 4 * (series_count + DATA_OF_INLINING), 4);
	}
	/* C functions that Go's own linker took in are listed without sizes. */
	return position < table->count && function->size_series;
}

bool go_table_function_at(const struct go_table *table, uint64_t address,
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
	return low < table->count && address >= function_start(table, low) &&
	       go_table_function(table, low, function);
}

/* The first value that is at least `least` and lasts beyond `address`. */
static int32_t find_value(const struct go_table *table, const struct go_function *function,
			  uint32_t series, uint64_t address, int32_t least)
{
	struct cursor changes = tail(table->values, series);
	uint64_t end = function->extent.address;
	uint32_t value = UINT32_MAX;

	for (int i = 0; series && i < MAX_VALUE_CHANGES; i++) {
		uint32_t zigzag = (uint32_t)cursor_uleb128(&changes);

		value += -(zigzag & 1) ^ (zigzag >> 1);
		end += cursor_uleb128(&changes) * INSTRUCTION_ALIGNMENT;
		if (changes.failed || (i > 0 && zigzag == 0))
			break;
		if (address < end && (int32_t)value >= least)
			return (int32_t)value;
	}
	return INT32_MIN;
}

int32_t go_table_value_at(const struct go_table *table, const struct go_function *function,
			  uint32_t series, uint64_t address)
{
	return find_value(table, function, series, address, INT32_MIN);
}

int32_t go_table_prologue_size(const struct go_table *table, const struct go_function *function)
{
	return MAX(find_value(table, function, function->size_series, 0, 1), 0);
}

const char *go_table_string(struct cursor strings, uint32_t place)
{
	struct cursor rest = tail(strings, place);

	if (!cursor_has_more(&rest) || (place && field(strings, place - 1, 1)))
		return NULL;

	const char *text = (const char *)rest.bytes + rest.position;
	return *text && memchr(text, 0, MIN(rest.size - rest.position, MAX_STRING_BYTES)) ? text
											  : NULL;
}

void go_version_of(const struct image *image, char version[GO_VERSION_BYTES])
{
	struct cursor info = tail(section_bytes(image, ".go.buildinfo", NULL), BUILD_INFO_VERSION);
	size_t length = cursor_byte(&info);
	const char *text = (const char *)cursor_take(&info, length);

	*version = '\0';
	if (text && length > 2 && memcmp(text, "go", 2) == 0)
		snprintf(version, GO_VERSION_BYTES, "%.*s", (int)length - 2, text + 2);
}
