#pragma once

/* Reading a few bytes of a module's file, wherever that is. */

#include "native/module.h"

/* As image_read(). For a server's file it waits, for a short time at most. */
bool module_read(const struct module *module, uint64_t address, void *buffer, size_t size);
