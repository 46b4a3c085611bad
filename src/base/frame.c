#include "base/frame.h"

const char *frame_kind_name(enum frame_kind kind)
{
	static const char *const names[] = {
		[FRAME_PYTHON] = "python", [FRAME_NATIVE] = "native",
		[FRAME_KERNEL] = "kernel", [FRAME_MARKER] = "marker",
		[FRAME_JAVA] = "java",     [FRAME_JAVASCRIPT] = "javascript",
	};

	return names[kind];
}
