#pragma once

/* How long a job that reads symbols and debug files is waited for. While samples come in, only
 * briefly. Afterwards for as long as it gets on, unless the user is in a hurry. */

#include "native/module.h"

enum patience {
	PATIENCE_BRIEF = 1,
	PATIENCE_FULL,
};

enum patience patience_of(const struct modules *modules);

struct symbol_job {
	struct worker *worker;
	const struct ticket *ticket;
	const struct download_state *download;
	const char *path; /* of the file that it is about */
};

/* Whether the job has finished. A long wait is logged, and so is giving up. */
bool patience_await(struct modules *modules, const struct symbol_job *job);

/* Waits for the module's namer, if that is away, and has its answer handled; a closed module may be
 * gone afterwards. False if it is still away. The same run is not waited for in vain twice. */
bool patience_await_names(struct module *module);

/* Handles the answers that have come, and keeps closed modules from piling up. */
void patience_tidy(struct modules *modules);
