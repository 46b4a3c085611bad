#pragma once

#include "base/util.h"

#define MAX_DEMANGLED_BYTES 8192

enum demangling {
	DEMANGLING_DONE,
	DEMANGLING_DECLINED,  /* not a C++ or Rust name, or too long a one */
	DEMANGLING_TIMED_OUT, /* no compiler makes such a name */
};

/* Gives the qualified name without parameters, return type or Rust's hash. `text` is only
 * meaningful if that is done. */
enum demangling demangle(const char *mangled, char text[MAX_DEMANGLED_BYTES]);

/* Without this, names with many back references are declined, since they could take for ever. It
 * takes over SIGVTALRM, so it is for the program to call. */
void demangle_limit_by_timer(void);
