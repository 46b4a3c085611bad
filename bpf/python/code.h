#pragma once

/* This part of the Python walker tells code objects apart, although CPython reuses their addresses
 * at once. */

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

	__u8 *bytes = walk->text_bytes + start;
	__u64 digest = py_mix(walk->digest, count);

	/* What follows the contents is not part of them, and changes. */
	*(py_word *)(bytes + count) = 0;
	/* Or the compiler drops the constant bound below, by which the verifier sees the end. */
	PY_PIN(count);
	for (__u64 at = 0; at < PY_DIGEST_BYTES && at < count; at += sizeof(py_word))
		digest = py_mix(digest, *(py_word *)(bytes + at));
	walk->digest = digest;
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

PY_INLINE __u64 py_part_address(const struct py_walk *walk, __u32 part)
{
	const struct py_layout *layout = &walk->interpreter.layout;

	switch (part) {
	case PY_PART_QUALNAME:
		return py_u64(walk->code_bytes, layout->code_qualname);
	case PY_PART_NAME:
		return py_u64(walk->code_bytes, layout->code_name);
	case PY_PART_FILE:
		return py_u64(walk->code_bytes, layout->code_file);
	default:
		return py_u64(walk->code_bytes, layout->code_lines);
	}
}

/* Fills `walk->code` from the code object in `code_bytes`. */
PY_FUNCTION int py_describe_code(py_handle handle)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return false;

	walk->code.first_line = py_u32(walk->code_bytes, walk->interpreter.layout.code_first_line);
	for (__u32 part = 0; part < PY_PART_COUNT; part++) {
		if (!py_locate_text(PY_HANDLE(walk), py_part_address(walk, part), part))
			return false;
		walk->code.parts[part] = walk->text;
	}

	struct py_text *lines = &walk->code.parts[PY_PART_LINES];
	if (lines->size > py_line_table_room()) {
		lines->size = py_line_table_room();
		lines->is_cut = true;
	}
	return true;
}

/* Without a version number, even all of a code object's pointers can recur in its successor, so
 * only what they point to identifies it. */
PY_INLINE bool py_digest_contents(struct py_walk *walk)
{
	__u64 file = py_part_address(walk, PY_PART_FILE);

	if (file != walk->file_address) {
		walk->digest = 0;
		if (!py_digest_text(PY_HANDLE(walk), file, PY_PART_FILE))
			return false;
		walk->file_address = file;
		walk->file_digest = walk->digest;
	}
	walk->digest = walk->file_digest;
	return py_digest_text(PY_HANDLE(walk), py_part_address(walk, PY_PART_QUALNAME),
			      PY_PART_QUALNAME) &&
	       py_digest_text(PY_HANDLE(walk), py_part_address(walk, PY_PART_LINES), PY_PART_LINES);
}

/* Sets `walk->code.id` for the code object in `code_bytes`, or to 0 if it cannot be read. */
PY_FUNCTION int py_identify_code(py_handle handle)
{
	struct py_walk *walk = PY_WALK(handle);

	if (!walk)
		return false;

	const struct py_layout *layout = &walk->interpreter.layout;
	__u32 version = walk->trusts_versions ? py_u32(walk->code_bytes, layout->code_version) : 0;
	__u64 id = py_mix(walk->space, walk->interpreter.salt << 32);

	walk->code.id = 0;
	if (version) {
		id = py_mix(py_mix(id, walk->code_address), version);
		id = py_mix(id, py_part_address(walk, PY_PART_QUALNAME));
		id = py_mix(id, py_part_address(walk, PY_PART_FILE));
	} else if (py_digest_contents(walk)) {
		id = py_mix(id, walk->digest);
	} else {
		return false;
	}

	walk->code.id = py_mix(id, py_u32(walk->code_bytes, layout->code_first_line)) | 1;
	if (py_secure_code(walk))
		return true;
	walk->code.id = 0;
	return false;
}
