/* Code for registering.c to load, as a function called NAME. It needs no relocating.
 */
typedef int step(void);

#ifndef OPAQUE
static inline __attribute__((always_inline)) void repeat(step *more)
{
	while (more()) /* the inner call */
		continue;
}

void NAME(step *more)
{
	repeat(more); /* the outer call */
	__asm__ volatile("");
}
#else
/* Only the unwind table tells how large the frame is: no way leads out, and it has a leftover. It
 * calls the stub that registering.c puts after it, which is no part of the object. */
__asm__(".text\n"
	".type opaque, @function\n"
	"opaque: .cfi_startproc\n"
	"	mov (%rsp), %rax\n"
	"	push %rax\n .cfi_adjust_cfa_offset 8\n"
	"	push %rax\n .cfi_adjust_cfa_offset 8\n"
	"	push %rax\n .cfi_adjust_cfa_offset 8\n"
	"	mov %rdi, %rbx\n"
	"1:	call opaque + 2048\n"
	"	jmp 1b\n"
	"	.cfi_endproc\n"
	".size opaque, . - opaque\n");
#endif
