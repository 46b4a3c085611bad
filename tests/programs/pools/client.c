/* usage: client PID PATH
 *
 * Records a process to its end through the C library. FLAGS and MODE are given to the compiler. */

#include <assert.h>
#include <stacktap.h>
#include <stdlib.h>

#ifndef FLAGS
#define FLAGS 0
#endif
#ifndef MODE
#define MODE STACKTAP_MODE_CPU
#endif

int main(int count, char **arguments)
{
	struct stacktap_recording *recording;
	struct stacktap_profile *profile;

	assert(count == 3);
	assert(!stacktap_recording_start_with(atoi(arguments[1]), STACKTAP_FRAMES_MIXED, MODE, 999,
					      FLAGS, NULL, &recording));
	while (stacktap_recording_run(recording, 100))
		continue;
	assert(!stacktap_recording_finish(recording, &profile));
	assert(!stacktap_profile_write(profile, arguments[2], "pprof"));
	stacktap_profile_free(profile);
	stacktap_recording_free(recording);
	return 0;
}
