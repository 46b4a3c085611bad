/* mk/unit.mk has the linker send the allocating functions here. */

#include "shortage.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* Of the thread that runs the test. */
static _Thread_local struct {
	size_t first; /* 0 while nothing is to fail */
	size_t made;
	bool lasts;
	bool is_paused;
} shortage;

bool is_short_of_memory(void)
{
	return shortage.first && shortage.made >= shortage.first;
}

void shortage_pause(bool is_paused)
{
	shortage.is_paused = is_paused;
}

static bool fails(void)
{
	if (shortage.is_paused)
		return false;
	shortage.made++;
	if (!is_short_of_memory() || (!shortage.lasts && shortage.made > shortage.first))
		return false;
	errno = ENOMEM;
	return true;
}

size_t try_every_shortage(void (*attempt)(void *context), void *context)
{
	for (int lasts = 0; lasts < 2; lasts++) {
		shortage.lasts = lasts;
		shortage.first = 0;
		do {
			shortage.first++;
			shortage.made = 0;
			attempt(context);
		} while (is_short_of_memory());
	}
	shortage.first = 0;
	return shortage.made;
}

#define WRAP(type, name, parameters, arguments, failure)            \
	type real_##name parameters __asm__("__real_" #name);       \
	type wrapped_##name parameters __asm__("__wrap_" #name);    \
	type wrapped_##name parameters                              \
	{                                                           \
		return fails() ? (failure) : real_##name arguments; \
	}

WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), NULL)
WRAP(char *, strdup, (const char *text), (text), NULL)
WRAP(char *, strndup, (const char *text, size_t size), (text, size), NULL)
WRAP(FILE *, open_memstream, (char **text, size_t *size), (text, size), NULL)
WRAP(int, vasprintf, (char **text, const char *format, va_list values), (text, format, values), -1)

int wrapped_asprintf(char **text, const char *format, ...) __asm__("__wrap_asprintf");
int wrapped_asprintf(char **text, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	int length = wrapped_vasprintf(text, format, values);
	va_end(values);
	return length;
}
