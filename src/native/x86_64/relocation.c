#include "native/jit/relocation.h"

#include <elf.h>

struct relocation_kind relocation_kind_of(uint32_t type)
{
	switch (type) {
	case R_X86_64_64:
	case R_X86_64_PC64:
		return (struct relocation_kind){ 8, type == R_X86_64_PC64 };
	case R_X86_64_32:
	case R_X86_64_PC32:
		return (struct relocation_kind){ 4, type == R_X86_64_PC32 };
	default:
		return (struct relocation_kind){ 0 };
	}
}
