#include "base/expression.h"

#include <errno.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/dynamic_library.h"

#define MAX_MATCH_STEPS 1000000
#define MAX_MATCH_KIB 4096

#define PCRE_FUNCTIONS(X)               \
	X(pcre2_compile_8)              \
	X(pcre2_code_free_8)            \
	X(pcre2_match_8)                \
	X(pcre2_match_data_create_8)    \
	X(pcre2_match_data_free_8)      \
	X(pcre2_match_context_create_8) \
	X(pcre2_match_context_free_8)   \
	X(pcre2_set_match_limit_8)      \
	X(pcre2_set_heap_limit_8)       \
	X(pcre2_get_error_message_8)

static const struct dynamic_library libpcre = {
	.package = "libpcre2-8-0",
	.sonames = (const char *const[]){ "libpcre2-8.so.0", NULL },
	.functions = (const struct library_function[]){ PCRE_FUNCTIONS(LIBRARY_FUNCTION){ 0 } },
};

struct expression {
	struct {
		PCRE_FUNCTIONS(LIBRARY_MEMBER)
	} call;
	pcre2_code *code;
	pcre2_match_context *limits;
};

static struct error *unusable(const struct expression *expression, int code)
{
	PCRE2_UCHAR reason[128] = "";

	if (code == PCRE2_ERROR_HEAP_FAILED || code == PCRE2_ERROR_NOMEMORY)
		return error_oom();
	expression->call.pcre2_get_error_message_8(code, reason, sizeof(reason));
	return error_new(EILSEQ, NULL, "%s", (const char *)reason);
}

struct error *expression_new(const char *pattern, bool is_anchored, struct expression **out)
{
	AUTO_FREE struct expression *expression = calloc(1, sizeof(*expression));
	PCRE2_SIZE offset;
	int code;

	if (!expression)
		return error_oom();
	TRY(dynamic_library_load(&libpcre, &expression->call));
	expression->code = expression->call.pcre2_compile_8(
		(PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
		is_anchored ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0, &code, &offset, NULL);
	if (!expression->code)
		return unusable(expression, code);
	expression->limits = expression->call.pcre2_match_context_create_8(NULL);
	if (!expression->limits) {
		expression_free(TAKE(expression));
		return error_oom();
	}
	expression->call.pcre2_set_match_limit_8(expression->limits, MAX_MATCH_STEPS);
	expression->call.pcre2_set_heap_limit_8(expression->limits, MAX_MATCH_KIB);
	*out = TAKE(expression);
	return NULL;
}

void expression_free(struct expression *expression)
{
	if (!expression)
		return;
	expression->call.pcre2_code_free_8(expression->code);
	expression->call.pcre2_match_context_free_8(expression->limits);
	free(expression);
}

struct error *expression_matches(const struct expression *expression, const char *text,
				 size_t length, bool *is_match)
{
	pcre2_match_data *match = expression->call.pcre2_match_data_create_8(1, NULL);

	if (!match)
		return error_oom();

	int status = expression->call.pcre2_match_8(expression->code, (PCRE2_SPTR)text, length, 0,
						    0, match, expression->limits);
	expression->call.pcre2_match_data_free_8(match);
	*is_match = status >= 0;
	return *is_match || status == PCRE2_ERROR_NOMATCH ? NULL : unusable(expression, status);
}
