#include "native/symbols/python_api.h"

#define MAX_NAMES_BYTES (64 << 20)
#define BYTES_PER_READ 16384

static const struct {
	char prefix[16];
	enum python_api api;
} signs[] = {
	{ "Py_InitModule4", PYTHON_API_2 },  { "PyString_", PYTHON_API_2 },
	{ "PyModule_Create", PYTHON_API_3 }, { "PyModuleDef_", PYTHON_API_3 },
	{ "PyModExport_", PYTHON_API_3 },    { "PyType_From", PYTHON_API_3 },
	{ "PyUnicode_From", PYTHON_API_3 }, /* PyUnicodeUCS4_From in Python 2 */
};

enum python_api python_api_of(const struct symbol_table *symbols)
{
	enum {
		OVERLAP = sizeof(signs[0].prefix)
	};
	size_t total = symbols->entry_count ? MIN(symbols->names_size, MAX_NAMES_BYTES) : 0;
	char text[BYTES_PER_READ + OVERLAP + 1];

	for (size_t first = 0; first < total; first += BYTES_PER_READ) {
		size_t size = MIN(BYTES_PER_READ + OVERLAP, total - first);

		if (!image_read_file(symbols->image, symbols->names_offset + first, text, size))
			break;
		text[size] = '\0';
		for (char *at = text; (at = memmem(at, (size_t)(text + size - at), "\0Py", 3));) {
			at++;
			for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
				if (starts_with(at, signs[i].prefix))
					return signs[i].api;
			}
		}
	}
	return PYTHON_API_NONE;
}
