/* The widths of characters are in a locale's files, which a machine without glibc lacks. Every
 * UTF-8 locale gets those of C.UTF-8, from inside the executable. */

#include <locale.h>
#include <string.h>

#include "base/embedded.h"
#include "packaging/static/linking.h"

/* glibc's own. The first is where setlocale() looks first. */
void *_nl_load_locale_from_archive(int category, const char **name);
void *_nl_intern_locale_data(int category, const void *data, size_t size);

EMBED(character_types, "LC_CTYPE.gz");

WRAP(_nl_load_locale_from_archive);
void *wrapped__nl_load_locale_from_archive(int category, const char **name)
{
	if (category != LC_CTYPE || !(strcasestr(*name, "UTF-8") || strcasestr(*name, "utf8")))
		return real__nl_load_locale_from_archive(category, name);

	/* glibc uses the data for as long as the program runs. */
	size_t size;
	void *data = embedded_unpack(character_types,
				     (size_t)(character_types_end - character_types), &size);
	return data ? _nl_intern_locale_data(category, data, size) : NULL;
}
