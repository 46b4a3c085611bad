# Symbols of known sizes, with gaps between them. Nothing here is run.

	.macro function name, size
	.type "\name", @function
	.size "\name", \size
"\name":
	.endm

	.text
	.globl first, __exported_alias, exported, outer
	function first, 16
	.skip 32

	function hidden, 16
	.skip 16

	function l, 16
	function __exported_alias, 16
	function exported, 16
	.skip 16

	function outer, 48
	.skip 16
	function inner, 16
	.skip 32

	function sizeless, 0
	.skip 16

	.type table, @object
	.size table, 16
table:	.skip 16

	function work.constprop.0.isra.0.cold, 16
	.skip 16

	function old, 16
	.globl old
	.symver old, versioned@V1, remove
	.skip 16
