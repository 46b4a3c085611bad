#include "unit.h"

#include <stdio.h>

#include "bpf/records.h"
#include "capture/pieces.h"

/* Gives the record that the piece ends, or "". */
static const char *add(struct pieces *pieces, uint32_t slot, uint32_t offset, uint32_t whole_size,
		       const char *text)
{
	static char record[32];
	struct {
		struct piece_record head;
		char text[32];
	} piece = { .head = { RECORD_PIECE, slot, offset, whole_size } };
	void *data = &piece;
	size_t size = sizeof(piece.head) + strlen(text);

	memcpy(piece.text, text, strlen(text) + 1);
	if (pieces_add(pieces, &data, &size) != PIECE_ENDS)
		return "";
	snprintf(record, sizeof(record), "%.*s", (int)size, (const char *)data);
	return record;
}

static void slots_are_joined_apart(void **state)
{
	struct pieces pieces = { 0 };

	(void)state;
	assert_string_equal(add(&pieces, 7, 0, 6, "ab"), "");
	assert_string_equal(add(&pieces, 0, 0, 4, "AB"), "");
	assert_string_equal(add(&pieces, 3, 0, 5, "whole"), "whole");
	assert_string_equal(add(&pieces, 7, 2, 6, "cd"), "");
	assert_string_equal(add(&pieces, 0, 2, 4, "CD"), "ABCD");
	assert_string_equal(add(&pieces, 7, 4, 6, "ef"), "abcdef");
	pieces_clear(&pieces);
}

static void a_record_that_breaks_off_leaves_no_trace(void **state)
{
	struct pieces pieces = { 0 };

	(void)state;
	assert_string_equal(add(&pieces, 1, 2, 4, "??"), "");
	assert_string_equal(add(&pieces, 1, 0, 4, "xx"), "");
	assert_string_equal(add(&pieces, 1, 0, 4, "ab"), "");
	assert_string_equal(add(&pieces, 1, 2, 4, "cd"), "abcd");
	assert_string_equal(add(&pieces, 1, 0, 6, "ab"), "");
	assert_string_equal(add(&pieces, 1, 4, 6, "ef"), "");
	pieces_clear(&pieces);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slots_are_joined_apart),
		cmocka_unit_test(a_record_that_breaks_off_leaves_no_trace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
