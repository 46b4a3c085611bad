/* The same programs for older kernels. See kernel.h. */

#define PLAIN_BUILD

// NOLINTNEXTLINE(bugprone-suspicious-include)
#include "bpf/capture.bpf.c"
