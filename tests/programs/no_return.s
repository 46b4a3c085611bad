# Calls through a pointer, in code without tables. Each label `after_` is a return address, and the
# caller's stack pointer is as far away as its comment says. Nothing here is run.

	.text
	# The cold parts of two functions, as GCC puts them: one after the other, and before the rest.
first_cold:
	call *%rbx
after_cold_call: # 16; the call never returns
second_cold:
	mov $1, %eax
	{disp32} jmp second_end
	.balign 16

first:	push %rbx
	test %edi, %edi
	{disp32} jz first_cold
	pop %rbx
	ret
	.balign 16

second:	sub $40, %rsp
	test %edi, %edi
	{disp32} jz second_cold
	call *%rsi
after_ordinary_call: # 48
	xor %eax, %eax
second_end:
	add $40, %rsp
	ret
	.balign 16

passes_arguments:
	push %rbx
	test %edi, %edi
	jz 1f
	push $1
	push $2
	call *%rsi
after_call_with_arguments: # 32; the call never returns, so nothing takes the arguments off
1:	pop %rbx
	ret

	.section .note.GNU-stack, "", @progbits
