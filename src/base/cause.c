#include "base/cause.h"

const char *cause_marker(enum cause cause)
{
	static const char *const markers[CAUSE_COUNT] = {
#define X(name, marker) [CAUSE_##name] = (marker),
		CAUSES(X)
#undef X
	};

	return markers[cause];
}
