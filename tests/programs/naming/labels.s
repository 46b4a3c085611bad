# Symbols without sizes, as assembly has them, 16 bytes apart. Nothing here is run.

	.text
	.globl untyped, typed, sized, last
untyped:
	.skip 16

	.type typed, @function
typed:	.skip 16

local:	.skip 16

	.type sized, @function
	.size sized, 16
sized:	.skip 8
inside:	.skip 8 + 16

unwound:
	.cfi_startproc
	.skip 16
	.cfi_endproc

	# A function whose symbol was stripped before linking.
	.cfi_startproc
	.skip 16
	.cfi_endproc

	.type table, @object
table:	.skip 16

last:	.skip 16

	.section .other, "ax"
	.skip 16
