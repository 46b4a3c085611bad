#include "base/text_fit.h"

#include <langinfo.h>
#include <wchar.h>

#include "base/text.h"

/* A character or an escape. One that the terminal cannot show is a question mark. */
struct glyph {
	char bytes[MAX_SHOWN_BYTES];
	int width;
};

static struct glyph take_glyph(const char **raw)
{
	struct glyph glyph;
	uint32_t character = text_take(raw, glyph.bytes);

	if (character < 0x80)
		glyph.width = (int)strlen(glyph.bytes);
	else
		glyph.width =
			equals(nl_langinfo(CODESET), "UTF-8") ? wcwidth((wchar_t)character) : -1;
	return glyph.width < 0 ? (struct glyph){ "?", 1 } : glyph;
}

int text_fit(struct fitted_text *out, const char *raw, int columns, bool keeps_end)
{
	const char *limit =
		out->bytes + sizeof(out->bytes) - MAX_SHOWN_BYTES - sizeof(TEXT_ELLIPSIS);
	const char *rest = raw;
	long left = 0;
	int width = 0;

	while (*rest && (keeps_end || left <= columns))
		left += take_glyph(&rest).width;

	const char *mark =
		left > columns && columns > (int)strlen(TEXT_ELLIPSIS) ? TEXT_ELLIPSIS : "";
	int room = columns - (int)strlen(mark);
	char *end = stpcpy(out->bytes, keeps_end ? mark : "");
	for (rest = raw; keeps_end && *rest && left > room;)
		left -= take_glyph(&rest).width;
	while (*rest && end < limit) {
		struct glyph glyph = take_glyph(&rest);

		if (width + glyph.width > room)
			break;
		end = stpcpy(end, glyph.bytes);
		width += glyph.width;
	}
	stpcpy(end, keeps_end ? "" : mark);
	return width + (int)strlen(mark);
}
