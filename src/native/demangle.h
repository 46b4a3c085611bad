#pragma once

#include "base/util.h"

#define MAX_DEMANGLED_BYTES 8192

enum demangling {
	DEMANGLING_DONE,
	DEMANGLING_DECLINED,  /* not a C++ or Rust name, or too long a one */
	DEMANGLING_TIMED_OUT, /* no compiler makes such a name */
};

/* Gives the qualified name without parameters, return type or Rust's hash. `text` is only
 * meaningful if that is done. Installs a handler for SIGVTALRM, which limits the time taken. */
enum demangling demangle(const char *mangled, char text[MAX_DEMANGLED_BYTES]);
