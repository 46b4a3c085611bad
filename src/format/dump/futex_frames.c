#include "format/dump/futex_frames.h"

#include "process/procfs.h"

/* Other functions of the C library stay, since a wait inside malloc() or exit() is news. */
static const char *const library_parts[] = {
	"futex",      "lll_",         "sem_wait",        "sem_clockwait",  "sem_timedwait",
	"mutex_lock", "mutex_timed",  "mutex_clock",     "cond_wait",      "cond_timedwait",
	"cond_clock", "pthread_join", "clockjoin",       "pthread_rwlock", "syscall",
	"timedwait",  "timedjoin",    "mutex_cond_lock",
};

static const char *const interpreter_prefixes[] = {
	"lock_PyThread_acquire_lock",
	"_thread_lock_acquire",
	"_thread_RLock_acquire",
	"rlock_acquire",
	"acquire_timed",
	"PyThread_acquire_lock",
	"PyEvent_Wait",
	"_PyMutex_Lock",
	"_PyRecursiveMutex_Lock",
	"_PyParkingLot_Park",
	"_PySemaphore_",
};

static bool passes_wait_on(const struct frame *frame)
{
	uint8_t roles = frame->kind == FRAME_NATIVE && frame->module ? frame->module->roles : 0;

	for (size_t i = 0; roles & MODULE_C_LIBRARY && i < ARRAY_SIZE(library_parts); i++) {
		if (frame->is_unnamed || strstr(frame->name, library_parts[i]))
			return true;
	}
	return roles & MODULE_RUNTIME &&
	       find_prefix(frame->name, interpreter_prefixes, ARRAY_SIZE(interpreter_prefixes));
}

size_t futex_frames_count(const struct thread_snapshot *thread)
{
	const struct frame *frames = thread->frames.items;
	size_t kernel = thread->frames.count;

	/* In any other state the kernel's frames say why. */
	if (!equals(thread->call.name, "futex") || thread->state == THREAD_DISK)
		return 0;
	while (kernel && frames[kernel - 1].kind == FRAME_KERNEL) {
		/* No heading says that a thread is frozen. */
		if (is_freezer_function(frames[--kernel].name) && thread->state == THREAD_SLEEPING)
			return 0;
	}

	size_t first = kernel;
	while (first && passes_wait_on(&frames[first - 1]))
		first--;
	return first ? thread->frames.count - MIN(first + 1, kernel) : 0;
}
