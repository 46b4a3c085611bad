#include "native/symbols/symbol_name.h"

static const char *const compiler_suffixes[] = {
	"cold",     "constprop", "isra",        "llvm",   "localalias",
	"lto_priv", "part",      "specialized", "__part", "__uniq",
};

static size_t suffix_length(const char *text)
{
	for (size_t i = 0; text[0] == '.' && i < ARRAY_SIZE(compiler_suffixes); i++) {
		if (!starts_with(text + 1, compiler_suffixes[i]))
			continue;

		size_t length = 1 + strlen(compiler_suffixes[i]);
		size_t digits;
		while (text[length] == '.' && (digits = strspn(text + length + 1, "0123456789")))
			length += 1 + digits;
		return length;
	}
	return 0;
}

size_t symbol_name_stem(const char *name)
{
	const char *dot = strchrnul(name, '.');
	const char *rest = dot;

	/* Only what follows the first dot counts: Go's names have dots of their own. */
	for (size_t length; (length = suffix_length(rest));)
		rest += length;
	return *rest || dot == name ? strlen(name) : (size_t)(dot - name);
}

int symbol_name_compare(const char *left, const char *right)
{
	/* The vDSO's other names are also those of the libc functions that call it. */
	int vdso = starts_with(right, "__vdso_") - starts_with(left, "__vdso_");
	int underscores = (int)strspn(left, "_") - (int)strspn(right, "_");

	if (vdso)
		return vdso;
	return underscores ? underscores : (int)strlen(left) - (int)strlen(right);
}

bool symbol_name_is_mapping(const char *name)
{
	return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}
