#pragma once

/* A signal in text and in JSON, for an event and for a core. */

#include <stdio.h>

#include "format/json_frames.h"
#include "profile/event.h"

void signal_print(FILE *stream, const struct event_signal *signal);
void json_put_signal(json_t **object, const struct event_signal *signal);
