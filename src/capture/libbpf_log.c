#include "capture/libbpf_log.h"

#include <bpf/libbpf.h>
#include <stdio.h>

/* libbpf's print callback has no context, so this holds one for the duration of a load. */
static _Thread_local const struct logger *load_logger;

__attribute__((format(printf, 2, 0))) static int
forward_libbpf_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *text;
	char *rest;

	if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0)
		return 0;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		log_detail(load_logger, "%s", line);
	free(text);
	return 0;
}

void libbpf_log_to(const struct logger *logger)
{
	libbpf_set_print(forward_libbpf_message);
	load_logger = logger;
}
