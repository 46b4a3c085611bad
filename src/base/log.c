#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 3, 0))) static void
deliver(const struct logger *logger, enum log_level level, const char *format, va_list arguments)
{
	char *message;

	if (!logger || !logger->write || vasprintf(&message, format, arguments) < 0)
		return;
	logger->write(logger->context, level, message);
	free(message);
}

void log_warning(const struct logger *logger, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	deliver(logger, LOG_LEVEL_WARNING, format, arguments);
	va_end(arguments);
}

void log_wait(const struct logger *logger, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	deliver(logger, LOG_LEVEL_WAIT, format, arguments);
	va_end(arguments);
}

void log_detail(const struct logger *logger, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	deliver(logger, LOG_LEVEL_DETAIL, format, arguments);
	va_end(arguments);
}
