#include "format/signal_text.h"

#include <inttypes.h>

void signal_print(FILE *stream, const struct event_signal *signal)
{
	fputs(signal->name, stream);
	if (signal->code)
		fprintf(stream, " (%s, %s)", signal->code, signal->meaning);
	if (signal->has_address)
		fprintf(stream, " at 0x%" PRIx64, signal->address);
	if (*signal->system_call)
		fprintf(stream, " in %s", signal->system_call);
	if (signal->ends_thread_alone)
		fputs(", of this thread alone", stream);
	if (signal->sender)
		fprintf(stream, " from process %d", signal->sender);
}

void json_put_signal(json_t **object, const struct event_signal *signal)
{
	json_put(object, "signal", json_string(signal->name));
	if (signal->code)
		json_put(object, "code", json_string(signal->code));
	/* As text, since many readers hold numbers in a double. */
	if (signal->has_address)
		json_put(object, "address", json_sprintf("0x%" PRIx64, signal->address));
	if (*signal->system_call)
		json_put(object, "system_call", json_string(signal->system_call));
	if (signal->ends_thread_alone)
		json_put(object, "thread_only", json_true());
	if (signal->sender)
		json_put(object, "sender", json_integer(signal->sender));
}
