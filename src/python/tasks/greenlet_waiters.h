#pragma once

/* Finding which greenlets wait for which, by gevent's join(), get(), joinall() and wait(). Each of
 * them adds a method `switch` to the awaited greenlet's list of links. */

#include "python/objects/object.h"

/* Appends the addresses of the greenlets that will be woken when this one ends. */
void greenlet_list_waiters(struct object_reader *reader, uint64_t address,
			   object_addresses *waiters);
