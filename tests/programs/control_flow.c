/* Goes once through the kinds of control flow that hide a function's exit, to be single-stepped. */
#include <alloca.h>
#include <stdlib.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

volatile long sink;

FRAME long leaf(long value)
{
	return sink += value;
}

long (*volatile pointer)(long) = leaf;

/* The only way out leads through the table, and nothing checks the index. */
FRAME long switches(const char *code)
{
	for (long total = 0;;) {
		switch (*code++) {
		case 0:
			total += pointer(1);
			break;
		case 1:
			total *= pointer(total);
			break;
		case 2:
			total ^= sink;
			break;
		case 3:
			total -= pointer(3) / 3;
			break;
		case 4:
			sink = total;
			break;
		case 5:
			return total;
		default:
			__builtin_unreachable();
		}
	}
}

FRAME long computed_gotos(const char *code)
{
	static const void *const labels[] = { &&add, &&multiply, &&end };
	long total = 0;

	goto *labels[(int)*code++];
add:
	total += pointer(1);
	goto *labels[(int)*code++];
multiply:
	total *= pointer(2);
	goto *labels[(int)*code++];
end:
	return total;
}

FRAME long bare_tail_call(long (*callee)(long))
{
	return callee(1);
}

FRAME long tail_call_after_frame(long value)
{
	return pointer(pointer(value) + value);
}

FRAME long variable_frame(int size)
{
	char *more = size % 2 ? alloca(48) : NULL;

	for (int i = 1; i < 3; i++) {
		char array[size * i];

		KEEP(array);
		KEEP(more);
		pointer(i);
	}
	return sink;
}

/* With -fstack-clash-protection, a loop makes this frame. */
FRAME void large_frame(void)
{
	char buffer[40 << 10];

	KEEP(buffer);
	pointer(1);
	KEEP(buffer);
}

FRAME long many_arguments(long a, long b, long c, long d, long e, long f, long g)
{
	return pointer(a + b + c + d + e + f) + g;
}

/* GCC calls these without aligning the stack. */
static __attribute__((noinline)) long known_leaf(long value)
{
	return sink * value;
}

static __attribute__((noinline)) long calls_known_leaf(long value)
{
	return known_leaf(value) + known_leaf(value + 1);
}

FRAME __attribute__((noreturn)) void leave(int status)
{
	pointer(status);
	exit(status);
}

/* It has no exit at all, and the last call is in a case of a switch. */
FRAME __attribute__((noreturn)) void never_returns(const char *code)
{
	for (;;) {
		switch (*code++) {
		case 0:
			pointer(1);
			break;
		case 1:
			sink = pointer(2) * 3;
			break;
		case 2:
			sink ^= 5;
			break;
		case 3:
			sink = many_arguments(1, 2, 3, 4, 5, 6, 7);
			break;
		case 4:
			leave(0);
		case 5:
			abort();
		}
	}
}

int main(void)
{
	switches("\0\1\2\3\4\5");
	computed_gotos("\0\1\0\2");
	bare_tail_call(leaf);
	tail_call_after_frame(1);
	variable_frame(3);
	variable_frame(4);
	large_frame();
	sink = calls_known_leaf(sink);
	never_returns("\0\1\2\3\11\4");
}
