#pragma once

/* This part of the Python walker finds the contents of str and bytes objects, and sums them up. */

#include "bpf/python/env.h"

#define PY_STR_COMPACT (1U << 3) /* counted from the first bit of `kind` */
#define PY_STR_ASCII (1U << 4)

/* One read of this much gets the header and the contents of most names and line tables. */
#define PY_TEXT_GLANCE_BYTES 128
#define PY_DIGEST_BYTES 256

PY_INLINE __u32 py_part_limit(__u32 part)
{
	if (part == PY_PART_LINES)
		return PY_MAX_LINE_TABLE_BYTES;
	return part == PY_PART_FILE ? PY_MAX_FILE_CHARACTERS : PY_MAX_NAME_CHARACTERS;
}

/* Fills `walk->text` for the object at `address`. Gives how many of the object's bytes are now in
 * `text_bytes`, or 0 if it is not what that part should be. */
PY_FUNCTION int py_locate_text(py_handle handle, __u64 address, __u32 part)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return 0;

	const struct py_layout *layout = &walk->interpreter.layout;
	struct py_text *text = &walk->text;
	bool is_bytes = part == PY_PART_LINES || !layout->str_state;
	__u8 got = PY_TEXT_GLANCE_BYTES;

	if (!py_read(walk, walk->text_bytes, PY_TEXT_GLANCE_BYTES, address)) {
		/* The object may be the last thing on its page. */
		got = is_bytes ? layout->bytes_data : layout->str_ascii_data;
		if (!py_read(walk, walk->text_bytes, got, address))
			return 0;
	}

	__u64 length = py_u64(walk->text_bytes, layout->object_length);
	if (length >> 31)
		return 0;
	text->is_cut = length > py_part_limit(part);
	text->size = text->is_cut ? py_part_limit(part) : length;
	text->width = 0;
	text->address = address + layout->bytes_data;
	if (is_bytes)
		return got;

	__u32 state = py_u32(walk->text_bytes, layout->str_state) >> (layout->str_kind_shift & 31);
	text->width = state & 7;
	if (text->width != 1 && text->width != 2 && text->width != 4)
		return 0;
	text->size *= text->width;
	if (!(state & PY_STR_COMPACT))
		text->address = py_read_word(walk, address + layout->str_wide_data);
	else if (state & PY_STR_ASCII)
		text->address = address + layout->str_ascii_data;
	else
		text->address = address + layout->str_wide_data;
	return got;
}

/* Mixes `size` bytes of `text_bytes` into `walk->digest`. */
PY_FUNCTION int py_digest_bytes(py_handle handle, __u32 offset, __u32 size)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return false;

	__u64 start = offset;
	__u64 count = size;
	PY_PIN(start);
	PY_PIN(count);
	if (start > PY_TEXT_GLANCE_BYTES || count > PY_DIGEST_BYTES)
		return false;

	walk->digest =
		py_digest_words(walk->digest, walk->text_bytes + start, count, PY_DIGEST_BYTES);
	return true;
}

/* Mixes an object's contents into `walk->digest`: of a long one, its place, size and ends. */
PY_FUNCTION int py_digest_text(py_handle handle, __u64 address, __u32 part)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return false;

	__u32 got = py_locate_text(PY_HANDLE(walk), address, part);
	if (!got)
		return false;

	__u64 offset = walk->text.address - address;
	__u64 size = walk->text.size;
	if (offset <= got && size <= got - offset)
		return py_digest_bytes(PY_HANDLE(walk), offset, size);

	PY_PIN(size);
	if (size <= PY_DIGEST_BYTES)
		return py_read(walk, walk->text_bytes, size, walk->text.address) &&
		       py_digest_bytes(PY_HANDLE(walk), 0, size);

	const __u32 half = PY_DIGEST_BYTES / 2;
	walk->digest = py_mix(py_mix(walk->digest, address), size);
	return py_read(walk, walk->text_bytes, half, walk->text.address) &&
	       py_read(walk, walk->text_bytes + half, half, walk->text.address + size - half) &&
	       py_digest_bytes(PY_HANDLE(walk), 0, PY_DIGEST_BYTES);
}
