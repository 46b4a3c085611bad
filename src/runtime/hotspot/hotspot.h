#pragma once

/* HotSpot, the JVM of OpenJDK, as a runtime. */

#include "runtime/runtime.h"

extern const struct runtime hotspot_runtime;
