#pragma once

/* Finds the fault behind a crash that a handler raised. */

#include "collect/collector.h"
#include "profile/signal.h"

/* For a crash that a handler brought about, the signal that the handler was called for; otherwise
 * NULL. It points into the sample. */
const struct handled_signal *signal_find_origin(struct collector *collector,
						const struct sample *sample);
