#include "watch/functions.h"

#include <errno.h>
#include <stdio.h>

#include "native/symbols/function_search.h"

void watch_functions_request(const struct watch_rules *rules, struct probes *probes)
{
	probes->request_count = rules->count;
	for (uint32_t i = 0; i < rules->count; i++) {
		const struct watch_rule *rule = &rules->items[i];
		const char *named = *rule->library ? rule->library : NULL;

		probes->requests[i] = (struct probe_request){
			.symbol = rule->symbol,
			.library = rule->library,
			.likely_library = rule->kind == WATCH_THROW ? "libstdc++.so.6" : named,
			.uses_debug_files = rule->kind == WATCH_CALL,
			.program = rule->program,
		};
	}
}

static void suggest(const struct probes *probes, uint32_t rule, char *text, size_t size)
{
	struct near_names near = { 0 };
	size_t length = 0;

	probes_find_near(probes, rule, &near);
	for (size_t i = 0; i < near.count; i++) {
		bool is_last = i + 1 == near.count;

		length += (size_t)snprintf(text + length, size - length, "%s%s%s",
					   i ? is_last ? " or " : ", " : "did you mean ",
					   near.names[i].text, is_last ? "?" : "");
	}
}

struct error *watch_functions_explain(const struct watch_rules *rules, const struct probes *probes,
				      uint32_t number)
{
	const struct watch_rule *rule = &rules->items[number];
	const struct probe_findings *findings = &probes->findings[number];
	char cure[sizeof(struct near_names) + 64] =
		"for one in a library that is loaded later, write call:LIBRARY:SYMBOL";

	if (rule->kind != WATCH_CALL || findings->has_function)
		return NULL;
	if (findings->has_indirect)
		return error_new(ENOTSUP, "name one of its variants, which needs debug symbols",
				 "the code of %s is chosen at run time", rule->symbol);
	if (*rule->library && !findings->has_library)
		return error_new(ENOENT, "give the start of its file name, or its path",
				 "the target has loaded no library '%s'", rule->library);
	if (*rule->library)
		snprintf(cure, sizeof(cure), "it may be inlined, or need a --debug-dir");
	suggest(probes, number, cure, sizeof(cure));
	return error_new(ENOENT, cure, "%s has no function '%s'",
			 *rule->library ? rule->library : "the target", rule->symbol);
}

void watch_functions_add_gaps(const struct watch_rule *rule, const struct probe_findings *findings,
			      struct watch_gaps *gaps)
{
	/* Any runtime that is loaded gets a probe, so without one nothing is thrown. */
	gaps->is_total =
		!findings->has_function && (rule->kind == WATCH_CALL || *findings->hidden_in);
	if (*findings->hidden_in)
		watch_gaps_add(
			gaps,
			"could not watch %s: it has a C++ runtime of its own, whose __cxa_throw "
			"has no symbol and was not recognised; use a build that is not stripped",
			findings->hidden_in);
	else if (gaps->is_total)
		watch_gaps_add(gaps, "could not watch: the function was not found");
	else if (findings->has_indirect)
		watch_gaps_add(gaps, "could not watch one function of that name: its code is "
				     "chosen at run time");
}
