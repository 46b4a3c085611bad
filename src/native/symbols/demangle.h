#pragma once

/* The demangler turns the symbols of C++ and Rust into the names that programmers write. */

#include "base/util.h"

#define MAX_DEMANGLED_BYTES 8192

enum demangling {
	DEMANGLING_DONE,
	DEMANGLING_DECLINED,  /* not a C++ or Rust name, or too long a one */
	DEMANGLING_TIMED_OUT, /* no compiler makes such a name */
};

/* Gives the qualified name without parameters, return type or Rust's hash. `text` is meaningful
 * only with DEMANGLING_DONE. */
enum demangling demangle(const char *mangled, char text[MAX_DEMANGLED_BYTES]);

/* Without a timer, names with many back references are declined, since they could take for ever.
 * This call takes over SIGVTALRM, so a library must not make it. */
void demangle_limit_by_timer(void);
