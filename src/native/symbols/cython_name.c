#include "native/symbols/cython_name.h"

#include <fnmatch.h>
#include <stdio.h>

#define MAX_NAME_BYTES 512
#define MAX_SCOPES 16
#define MAX_WRAPPERS_TRIED 16
#define MAX_CONSTANTS_BYTES (64 << 20)
#define DIGITS "0123456789"
#define PREFIX "__pyx_"

enum form {
	FORM_PLAIN,     /* scopes, then the name */
	FORM_COUNTED,   /* scopes, then a count and the name. The first of a scope has no count. */
	FORM_GENERATOR, /* scopes, then a count and no name */
	FORM_SLOT,      /* the rest of the slot's name, scopes, then the type */
	FORM_FIXED,
};

static const struct kind {
	const char *prefix;
	enum cython_part part;
	enum form form;
	const char *ending;
} kinds[] = {
	{ PREFIX "pw_", CYTHON_WRAPPER, FORM_COUNTED, "" },
	{ PREFIX "pf_", CYTHON_BODY, FORM_COUNTED, "" },
	{ PREFIX "f_", CYTHON_C_BODY, FORM_PLAIN, "" },
	{ PREFIX "gb_", CYTHON_C_BODY, FORM_GENERATOR, "" },
	{ PREFIX "lambda_funcdef_", CYTHON_C_BODY, FORM_FIXED, "<lambda>" },
	{ PREFIX "pymod_exec_", CYTHON_SLOT, FORM_FIXED, "<module>" },
	{ PREFIX "getprop_", CYTHON_SLOT, FORM_PLAIN, ".__get__" },
	{ PREFIX "setprop_", CYTHON_SLOT, FORM_PLAIN, ".__set__" },
	{ PREFIX "tp_", CYTHON_SLOT, FORM_SLOT, "" },
	{ PREFIX "nb_", CYTHON_SLOT, FORM_SLOT, "" },
	{ PREFIX "sq_", CYTHON_SLOT, FORM_SLOT, "" },
	{ PREFIX "mp_", CYTHON_SLOT, FORM_SLOT, "" },
};

struct piece {
	const char *text;
	int length;
};

/* A C name taken apart. Each scope is written as its length, its name and an underscore. */
struct parts {
	struct piece scopes[MAX_SCOPES];
	size_t scope_count;
	const char *count; /* where that is, or would be */
	const char *name;
};

const char *cython_skip_fusion(const char *name)
{
	if (!starts_with(name, PREFIX "fuse_"))
		return name;
	name += strlen(PREFIX "fuse");
	while (name[0] == '_' && strspn(name + 1, DIGITS))
		name += 1 + strspn(name + 1, DIGITS);
	return name;
}

static const char *skip_mangling(const char *symbol)
{
	if (!starts_with(symbol, "_Z"))
		return symbol;
	symbol += symbol[2] == 'L' ? 3 : 2;
	return symbol + strspn(symbol, DIGITS);
}

static const struct kind *kind_of(const char *function)
{
	for (size_t i = 0; starts_with(function, PREFIX) && i < ARRAY_SIZE(kinds); i++) {
		if (starts_with(function, kinds[i].prefix))
			return &kinds[i];
	}
	return NULL;
}

enum cython_part cython_part_of(const char *symbol)
{
	const struct kind *kind = kind_of(cython_skip_fusion(skip_mangling(symbol)));

	return kind ? kind->part : CYTHON_NONE;
}

bool cython_is_plumbing(const char *name)
{
	static const char *const patterns[] = {
		"*[vV]ectorcall*",     "*_FastCall*",          "*PyObject_Call*",
		"CyFunction_Call*",    "_CallUnboundCMethod*", "CallUnboundCMethod*",
		"FusedFunction_call*", "Coroutine_Send*",      "Coroutine_AmSend",
		"Generator_Next",
	};

	if (strncasecmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		if (fnmatch(patterns[i], name + strlen(PREFIX), 0) == 0)
			return true;
	}
	return false;
}

/* Every function that Python can call has its name among the constants. After a digit it is only
 * the end of a C name, which an assertion has put there. */
static bool is_constant(const struct image *image, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, ".rodata", &header);
	const Elf_Data *data = section && header.sh_size <= MAX_CONSTANTS_BYTES
				       ? elf_rawdata(section, NULL)
				       : NULL;

	if (!data || !data->d_buf)
		return false;

	const char *start = data->d_buf;
	const char *end = start + data->d_size;
	for (const char *at = start; (at = memmem(at, (size_t)(end - at), name, strlen(name) + 1));
	     at++) {
		if (at == start || at[-1] < '0' || at[-1] > '9')
			return true;
	}
	return false;
}

bool cython_has_built(const struct image *image)
{
	return is_constant(image, "cython_runtime");
}

static bool is_special_method(const char *name)
{
	return starts_with(name, "__") && ends_with(name, "__") && !strpbrk(name, DIGITS);
}

/* 4take_all is the function `all` of the scope `take`, or the fifth function, take_all. */
static bool is_count(const struct image *image, const struct kind *kind, const char *name,
		     const char *after_scope)
{
	if (kind->form != FORM_COUNTED)
		return false;

	/* A wrapper is counted after its body, unless it is a lambda's. */
	bool may_be_scope = kind->part != CYTHON_WRAPPER || strspn(after_scope, DIGITS) ||
			    starts_with(after_scope, "lambda") || starts_with(after_scope, PREFIX);
	return !may_be_scope || starts_with(name, PREFIX) || is_special_method(name) ||
	       is_constant(image, name);
}

static bool take_apart(const struct image *image, const struct kind *kind, const char *text,
		       struct parts *parts)
{
	for (parts->scope_count = 0;; parts->scope_count++) {
		const char *name = text + strspn(text, DIGITS);
		size_t length = strtoul(text, NULL, 10);

		parts->count = text;
		parts->name = name;
		if (name == text || length >= strlen(name) || name[length] != '_' ||
		    !name[length + 1] ||
		    (parts->scope_count && is_count(image, kind, name, name + length + 1)))
			return parts->scope_count && *name &&
			       (name == text || kind->form == FORM_COUNTED ||
				kind->form == FORM_GENERATOR);
		if (parts->scope_count == MAX_SCOPES)
			return false;
		parts->scopes[parts->scope_count] = (struct piece){ name, (int)length };
		text = name + length + 1;
	}
}

/* Whether the first `count` scopes are the last folders and the stem of the file's path. */
static bool is_path_of(const struct parts *parts, size_t count, const char *path, const char *end)
{
	while (count--) {
		const struct piece *scope = &parts->scopes[count];

		if (end - path <= scope->length)
			return false;
		end -= scope->length + 1;
		if (*end != '/' || memcmp(end + 1, scope->text, (size_t)scope->length) != 0)
			return false;
	}
	return true;
}

/* How many scopes are the file's own module. A function from another one's .pxd keeps its own. */
static size_t count_module_scopes(const struct parts *parts, const char *path)
{
	const char *stem = base_name(path);
	const char *end =
		starts_with(stem, "__init__.") && stem > path ? stem - 1 : strchrnul(stem, '.');

	for (size_t count = parts->scope_count; count; count--) {
		if (is_path_of(parts, count, path, end))
			return count;
	}
	for (size_t i = 0; i < parts->scope_count; i++) {
		if (parts->scopes[i].length == end - stem &&
		    memcmp(parts->scopes[i].text, stem, (size_t)(end - stem)) == 0)
			return i + 1;
	}
	return 0;
}

struct wrapper_search {
	char prefix[MAX_NAME_BYTES];
	char found[MAX_NAME_BYTES];
	const struct image *image;
	size_t scope_count;
	int tried;
};

static void consider_wrapper(void *context, const struct function_symbol *symbol)
{
	struct wrapper_search *search = context;
	const char *start = skip_mangling(symbol->name);
	const char *wrapper = cython_skip_fusion(start);
	char text[MAX_NAME_BYTES];
	struct parts parts;

	if (*search->found || !starts_with(wrapper, search->prefix) ||
	    strspn(wrapper + strlen(search->prefix), DIGITS) ||
	    search->tried++ >= MAX_WRAPPERS_TRIED)
		return;

	size_t length = start == symbol->name
				? strcspn(start, ".")
				: strtoul(symbol->name + strcspn(symbol->name, DIGITS), NULL, 10);
	snprintf(text, MIN(sizeof(text) - 1, length) + 1, "%s", start);
	wrapper = cython_skip_fusion(text);
	if (starts_with(wrapper, search->prefix) &&
	    take_apart(search->image, kind_of(wrapper), wrapper + strlen(kind_of(wrapper)->prefix),
		       &parts) &&
	    parts.scope_count == search->scope_count)
		snprintf(search->found, sizeof(search->found), "%s", parts.name);
}

/* A generator's body is counted right after the wrapper of its function, which has the name. A
 * generator expression has no wrapper. */
static void name_generator(struct cython_names *names, const char *scopes,
			   const struct parts *parts, char name[MAX_NAME_BYTES])
{
	struct wrapper_search search = { .image = names->image, .scope_count = parts->scope_count };

	snprintf(search.prefix, sizeof(search.prefix), PREFIX "pw_%.*s%lu",
		 (int)(parts->count - scopes), scopes, strtoul(parts->count, NULL, 10) - 1);
	for (size_t i = 0; i < names->table_count; i++)
		symbol_table_visit(&names->tables[i], consider_wrapper, &search);
	snprintf(name, MAX_NAME_BYTES, "%s", *search.found ? search.found : "<generator>");
}

static bool write_name(struct cython_names *names, const char *function, FILE *stream)
{
	const struct kind *kind = kind_of(function = cython_skip_fusion(function));
	char name[MAX_NAME_BYTES];
	struct parts parts;

	if (!kind || kind->form == FORM_FIXED)
		return kind && fputs(kind->ending, stream) >= 0;

	const char *scopes = function + strlen(kind->prefix);
	if (kind->form == FORM_SLOT)
		scopes += strcspn(scopes, DIGITS);
	if (!take_apart(names->image, kind, scopes, &parts))
		return false;
	if (kind_of(cython_skip_fusion(parts.name)))
		return write_name(names, parts.name, stream);
	if (equals(parts.name, "lambda"))
		return fputs("<lambda>", stream) >= 0;

	snprintf(name, sizeof(name), "%s", cython_skip_fusion(parts.name));
	if (kind->form == FORM_GENERATOR)
		name_generator(names, scopes, &parts, name);
	if (kind->form == FORM_SLOT && ends_with(name, "_maybe_call_slot"))
		name[strlen(name) - strlen("_maybe_call_slot")] = '\0';
	for (size_t i = count_module_scopes(&parts, image_path(names->image));
	     i < parts.scope_count; i++)
		fprintf(stream, "%.*s.", parts.scopes[i].length, parts.scopes[i].text);
	fprintf(stream, "%s%s", name, kind->ending);
	if (kind->form == FORM_SLOT)
		fprintf(stream, ".%.*s", (int)(scopes - function - strlen(PREFIX) - 1),
			function + strlen(PREFIX));
	return true;
}

/* What Cython made up, such as a closure's type or its memory views, keeps its C name. */
static const char *work_out_name(struct cython_names *names, const char *function)
{
	char text[2 * MAX_NAME_BYTES] = "";
	FILE *stream = fmemopen(text, sizeof(text) - 1, "w");
	bool is_named = stream && write_name(names, function, stream);

	if (stream)
		fclose(stream);
	return is_named && *text && !strstr(text, PREFIX) && !starts_with(text, "View_dot_")
		       ? pool_string(&names->texts, text)
		       : NULL;
}

const char *cython_name_of(struct cython_names *names, const char *function)
{
	size_t length = cython_part_of(function) ? strlen(function) : MAX_NAME_BYTES;

	if (length >= MAX_NAME_BYTES)
		return NULL;

	const char **name = table_find(&names->known, function, length);
	if (!name && (name = table_add(&names->known, function, length, sizeof(*name))))
		*name = work_out_name(names, function);
	return name ? *name : NULL;
}

void cython_names_clear(struct cython_names *names)
{
	table_clear(&names->known);
	pool_clear(&names->texts);
}
