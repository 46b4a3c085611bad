#pragma once

/* The part of a wall or off-CPU report that is about suspended tasks. Their time is kept apart from
 * that of threads: any number of them can wait at once, and at no cost. */

#include "format/report/latency_page.h"

/* The page is that of the tasks. The stacks are those of the lines that the tables showed. */
MUST_USE struct error *task_tables_print(struct page *page);
MUST_USE struct error *task_tables_print_stacks(const struct page *page);

/* The page is that of the threads. Says which flag to add, if they were mostly an event loop's poll
 * and tasks were not sampled. */
MUST_USE struct error *task_tables_print_hint(const struct page *page);
