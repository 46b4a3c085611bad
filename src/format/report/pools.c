/* The part of the text that says what the markers of pool threads claim. */

#include "base/marker.h"
#include "format/report/parts.h"

static double share_with(const struct report *report, enum marker marker)
{
	const struct frame *frames = report->distinct.examples.items;
	weight_t weight = 0;

	vector_for_each(stack, &report->distinct.stacks) {
		size_t i = 0;

		while (i < stack->depth && !frame_is_marker(&frames[stack->frames[i]], marker))
			i++;
		weight += i < stack->depth ? stack->weight : 0;
	}
	return report_share(report, (double)weight);
}

void report_print_pools(const struct report *report)
{
	double called = share_with(report, MARKER_POOL_THREAD);
	double spinning = share_with(report, MARKER_SPINNING);

	if (called > 0 || spinning > 0)
		report_print_heading(report, "Native pools");
	if (called > 0)
		fprintf(report->stream,
			"  %5.1f%%  [pool thread]: ran in a library's pool while the line above it "
			"was\n"
			"          the one caller inside that library. A background job of the "
			"library\n"
			"          looks the same.\n",
			called);
	if (spinning > 0)
		fprintf(report->stream,
			"  %5.1f%%  [idle spinning]: pool threads that waited for work on a CPU\n",
			spinning);
}
