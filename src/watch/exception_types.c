#include "watch/exception_types.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "capture/watch_programs.h"
#include "runtime/cpython/cpython.h"

static bool is_dotted_name(const char *text)
{
	for (const char *at = text; *at; at++) {
		bool is_inner_dot = *at == '.' && at > text && at[1] && at[1] != '.';

		if (!is_inner_dot && isascii(*at) && !isalnum(*at) && !strchr("_<>", *at))
			return false;
	}
	return true;
}

struct error *type_filter_parse(const char *text, struct type_filter *filter)
{
	if (!is_dotted_name(text) || strlen(text) >= sizeof(filter->text))
		return error_new(EINVAL,
				 "write raise:KeyError or raise:json.JSONDecodeError, and repeat "
				 "--on for several",
				 "'%s' is not the name of a class", text);

	*filter = (struct type_filter){ .is_builtin = starts_with(text, "builtins.") };
	text += filter->is_builtin ? strlen("builtins.") : 0;
	if (equals(text, "IOError") || equals(text, "EnvironmentError"))
		text = "OSError";

	const char *dot = strrchr(text, '.');
	filter->length = (uint8_t)snprintf(filter->text, sizeof(filter->text), "%s", text);
	filter->name_start = dot ? (uint8_t)(dot + 1 - text) : 0;
	return NULL;
}

static void locate_in(const struct type_filter *filters, const struct image *image, uint64_t bias,
		      struct builtin_exceptions *known)
{
	for (size_t i = 0; i < MAX_EVENT_RULES; i++) {
		char name[sizeof("PyExc_") + sizeof(filters->text)];
		struct image_symbol symbol;

		snprintf(name, sizeof(name), "PyExc_%s", filters[i].text);
		if (filters[i].length && image_find_export(image, name, &symbol))
			known->variables[i] = symbol.address + bias;
	}
}

void type_filters_locate(struct collector *collector, const struct process *process)
{
	struct builtin_exceptions known = { 0 };

	if (!cpython_of(process))
		return;
	vector_for_each(mapping, &process->mappings) {
		uint64_t bias;
		const struct module *module =
			mapping->file ? modules_for_mapping(collector_modules(collector), process,
							    mapping, &bias)
				      : NULL;

		if (module && module->image && cpython_is_in(process, module)) {
			locate_in(collector_capture(collector)->type_filters, module->image, bias,
				  &known);
			watch_programs_set_builtins(collector_source(collector)->programs,
						    process->space, &known);
			return;
		}
	}
}
