#pragma once

/* What the files of this folder ask of the linker and the assembler. */

/* For `--wrap=name`: calls of the function go to wrapped_name(), which can call real_name(). */
#define WRAP(name)                                         \
	typeof(name) real_##name __asm__("__real_" #name); \
	typeof(name) wrapped_##name __asm__("__wrap_" #name)

/* The bytes of a file that scripts/static-libraries put in data/ lie from `name` to `name_end`. */
#define EMBED(name, file)                                                                        \
	__asm__(".pushsection .rodata\n.balign 16\n" #name ": .incbin \"data/" file "\"\n" #name \
		"_end:\n.popsection");                                                           \
	__attribute__((visibility("hidden"))) extern const char(name)[], name##_end[]
