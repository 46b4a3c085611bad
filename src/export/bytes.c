#include "export/bytes.h"

#include "base/cursor.h"

struct error *bytes_finish(struct bytes *bytes, FILE *stream, struct error *error)
{
	bool has_failed = ferror(stream);

	if ((fclose(stream) != 0 || has_failed) && !error)
		error = error_oom();
	if (error)
		free(TAKE(bytes->data));
	return error;
}

struct error *bytes_from_profile(enum format format, const struct profile *profile,
				 const struct format_options *options, struct bytes *out)
{
	FILE *stream = open_memstream(&out->data, &out->size);

	if (!stream)
		return error_oom();
	return bytes_finish(out, stream, format_write_profile(format, profile, options, stream));
}

size_t bytes_unzipped_size(const struct bytes *gzipped)
{
	struct cursor trailer = cursor_over(gzipped->data + gzipped->size - 4, 4);

	return cursor_unsigned(&trailer, 4);
}

char *bytes_to_base64(const char *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *text = malloc((size + 2) / 3 * 4 + 1);
	char *next = text;

	if (!text)
		return NULL;
	for (size_t start = 0; start < size; start += 3) {
		size_t count = MIN(size - start, 3);
		uint32_t group = 0;

		for (size_t i = 0; i < count; i++)
			group |= (uint32_t)(uint8_t)data[start + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			*next++ = i <= count ? digits[group >> (18 - 6 * i) & 63] : '=';
	}
	*next = '\0';
	return text;
}
