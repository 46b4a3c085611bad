@ A 32-bit program that spins.
	.global _start
_start:	b _start
