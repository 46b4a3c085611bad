#pragma once

/* V8, as Node has it, behind the interface of a runtime. */

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;
