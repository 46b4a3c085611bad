#pragma once

/* The screen is the terminal while top has it: its modes, its keys, and the signals that concern
 * it. */

#include "cli/top/backlog.h"
#include "cli/top/model.h"

struct top_screen;

/* Whether standard input and output are a terminal that can be drawn on. */
bool top_screen_is_possible(void);

/* Blocks the signals that a screen takes. Call it before any thread is started. */
void top_screen_reserve_signals(void);

/* `backlog` is open, and outlives the screen. */
MUST_USE struct error *top_screen_open(const struct top_backlog *backlog, struct top_screen **out);

/* Leaves the terminal as it was found. Accepts NULL. */
void top_screen_close(struct top_screen *screen);

/* Readable when a key has been pressed. */
int top_screen_fd(const struct top_screen *screen);

/* Handles the keys and signals that have come. Draws if there were any, or if `has_news`. */
MUST_USE struct error *top_screen_serve(struct top_screen *screen, struct top_model *model,
					bool has_news);
