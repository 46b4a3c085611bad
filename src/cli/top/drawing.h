#pragma once

/* Drawing top's model on curses' current screen. */

#include "cli/top/model.h"

void top_drawing_prepare(void);

/* How many rows of the table fit. */
long top_drawing_page(void);

/* `last_output` is raw text. `first_row` is where the table is scrolled to, and follows the
 * cursor. */
void top_drawing_draw(const struct top_model *model, const char *last_output, size_t *first_row);
