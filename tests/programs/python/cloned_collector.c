/* The shape of a CPython 3.8 in which the compiler gave PyGC_Collect() a collector of its own. */

#define TEN_TIMES(call) call, call, call, call, call, call, call, call, call, call
#define LARGE(call) (TEN_TIMES((TEN_TIMES(call))))
#define APART __attribute__((noipa, aligned(64)))

void visit(int generation);
void reserve(int size);

APART static void collect_oldest(void) __asm__("collect.constprop.0");
static void collect_oldest(void)
{
	LARGE(visit(2));
}

APART static void collect(int generation)
{
	LARGE(visit(generation));
}

APART static void allocate(int size)
{
	LARGE(reserve(size));
}

APART void PyGC_Collect(void)
{
	collect_oldest();
}

APART void _PyObject_GC_Malloc(int size)
{
	allocate(size);
	collect(size % 3);
}

APART void _PyEval_EvalFrameDefault(void)
{
}
