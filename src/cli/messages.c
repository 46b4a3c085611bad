#include "cli/messages.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/text.h"

#define ERASE_LINE "\r\x1b[K"
#define MAX_PROGRESS 160

static bool shows_progress;
static const char *cure_for_waits;

void erase_progress(void)
{
	if (shows_progress) {
		fputs(ERASE_LINE, stderr);
		shows_progress = false;
	}
	fflush(stderr);
}

void say(const char *format, ...)
{
	char *text;
	va_list arguments;

	va_start(arguments, format);
	bool is_formatted = vasprintf(&text, format, arguments) >= 0;
	va_end(arguments);

	/* `serve` speaks from several threads. */
	flockfile(stderr);
	erase_progress();
	fputs("stacktap: ", stderr);
	text_print(stderr, is_formatted ? text : "out of memory");
	fputc('\n', stderr);
	funlockfile(stderr);
	if (is_formatted)
		free(text);
}

void say_error(struct error *error)
{
	if (error->cure)
		say("%s; %s", error->cause, error->cure);
	else
		say("%s", error->cause);
	error_free(error);
}

void say_progress(const char *format, ...)
{
	const char *terminal = getenv("TERM");
	char text[MAX_PROGRESS];
	struct winsize window;
	va_list arguments;

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 ||
	    (terminal && equals(terminal, "dumb")))
		return;

	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if (foreground > 0 && foreground != getpgrp())
		return;

	/* A line that wrapped could not be replaced. */
	va_start(arguments, format);
	vsnprintf(text, MIN(sizeof(text), window.ws_col ?: sizeof(text)), format, arguments);
	va_end(arguments);
	fprintf(stderr, ERASE_LINE "%s", text);
	fflush(stderr);
	shows_progress = true;
}

void messages_set_cure_for_waits(const char *cure)
{
	cure_for_waits = cure;
}

static void write_everything(void *context, enum log_level level, const char *message)
{
	(void)context;
	if (level == LOG_LEVEL_WAIT && cure_for_waits)
		say("%s; %s", message, cure_for_waits);
	else
		say("%s%s", level == LOG_LEVEL_WARNING ? "warning: " : "", message);
}

static void write_warnings(void *context, enum log_level level, const char *message)
{
	if (level != LOG_LEVEL_DETAIL)
		write_everything(context, level, message);
}

const struct logger *message_logger(bool verbose)
{
	static const struct logger quiet = { write_warnings, NULL };
	static const struct logger detailed = { write_everything, NULL };

	return verbose ? &detailed : &quiet;
}
