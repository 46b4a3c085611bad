#pragma once

/* The facts about the architecture's files and calls that reading native code needs. Both of the
 * files below define the same names. What takes code is declared in unwind/machine_code.h,
 * unwind/guess.h, unwind/go_layout.h, symbols/plt_stub.h, getter.h and throw_code.h. */

#include "base/util.h"
#include "bpf/arch/arch.h"

#ifdef __aarch64__
#include "native/arm64/abi.h"
#else
#include "native/x86_64/abi.h"
#endif
