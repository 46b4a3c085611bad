#include "watch/gaps.h"

#include <stdarg.h>
#include <stdio.h>

void watch_gaps_add(struct watch_gaps *gaps, const char *format, ...)
{
	va_list arguments;

	if (gaps->count == MAX_GAPS)
		return;
	va_start(arguments, format);
	vsnprintf(gaps->texts[gaps->count], sizeof(*gaps->texts), format, arguments);
	va_end(arguments);
	for (size_t i = 0; i < gaps->count; i++) {
		if (equals(gaps->texts[i], gaps->texts[gaps->count]))
			return;
	}
	gaps->count++;
}
