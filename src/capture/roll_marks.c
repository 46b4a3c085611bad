#include "capture/roll_marks.h"

#include "capture.skel.h"

void roll_marks_switch(struct programs *programs, bool takes_rolls)
{
	if (programs)
		programs_skeleton(programs)->bss->takes_rolls = takes_rolls;
}

void roll_marks_set_home(struct programs *programs, uint64_t space, uint32_t tid, pool_set home)
{
	if (programs)
		programs_skeleton(programs)->bss->thread_homes[tid % THREAD_MARK_SLOTS] =
			thread_home_mark(space, tid, home);
}

void roll_marks_ask_again(struct programs *programs, uint32_t tid)
{
	if (programs)
		programs_skeleton(programs)->bss->answered_threads[tid % THREAD_MARK_SLOTS] = 0;
}

void roll_marks_clear(struct programs *programs)
{
	struct capture_bpf *skeleton = programs ? programs_skeleton(programs) : NULL;

	if (!skeleton)
		return;
	memset(skeleton->bss->thread_homes, 0, sizeof(skeleton->bss->thread_homes));
	memset(skeleton->bss->answered_threads, 0, sizeof(skeleton->bss->answered_threads));
}
