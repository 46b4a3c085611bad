/* Descriptions of the common terminals. ncurses asks for one if the machine has none. */

#define NCURSES_INTERNALS
#include <curses.h>
#include <string.h>
#include <term.h>

#include "packaging/static/linking.h"

#define TERMINALS(X)                     \
	X(console, "linux")              \
	X(screen, "screen")              \
	X(screen_256, "screen-256color") \
	X(tmux, "tmux")                  \
	X(tmux_256, "tmux-256color")     \
	X(vt100, "vt100")                \
	X(vt220, "vt220")                \
	X(xterm, "xterm")                \
	X(xterm_256, "xterm-256color")

#define DESCRIPTION(symbol, name) EMBED(symbol, name);
TERMINALS(DESCRIPTION)

static const struct {
	const char *name;
	const char *start;
	const char *end;
} terminals[] = {
#define ROW(symbol, name) { name, symbol, symbol##_end },
	TERMINALS(ROW)
};

const TERMTYPE2 *_nc_fallback2(const char *name);

WRAP(_nc_fallback2);
const TERMTYPE2 *wrapped__nc_fallback2(const char *name)
{
	/* The caller makes a copy. */
	static TERMTYPE2 type;

	for (size_t i = 0; i < sizeof(terminals) / sizeof(*terminals); i++) {
		if (strcmp(name, terminals[i].name) == 0 &&
		    _nc_read_termtype(&type, (char *)terminals[i].start,
				      (int)(terminals[i].end - terminals[i].start)) == 1)
			return &type;
	}
	return NULL;
}
