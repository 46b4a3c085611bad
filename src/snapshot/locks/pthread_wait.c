#include "snapshot/locks/pthread_wait.h"

#include <errno.h>
#include <linux/futex.h>

#define IS_CONTENDED 2

/* The bits of a mutex's kind. Both libraries have the first two. */
#define KIND_TYPE 3U
#define KIND_SHARED 0x80U
#define GLIBC_ROBUST 0x10U
#define GLIBC_INHERITS 0x20U
#define GLIBC_ELISION 0x300U
#define MUSL_ROBUST 4U
#define MUSL_INHERITS 8U
#define TYPE_RECURSIVE 1U
#define TYPE_CHECKED 2U

/* In glibc's read-write lock. */
#define WRITER_HOLDS 3U
#define FUTEX_IS_AWAITED 3U

#define MUSL_ID_TO_DETACH_STATE 8

struct glibc_mutex {
	uint32_t futex, level, owner, users, kind, spins;
	uint64_t robust_links[2];
};

struct glibc_rwlock {
	uint32_t state, writers, phase_futex, writers_futex, padding[2], writer, is_shared;
};

struct musl_mutex {
	uint32_t kind, futex, waiters, unused[2], level;
};

static bool is_id(uint32_t id)
{
	return id && !(id >> THREAD_ID_BITS);
}

/* A semaphore, the commonest futex, is awaited at 0 in glibc and at -1 in musl. */
bool pthread_wait_is_possible(const struct futex_wait *futex)
{
	return futex_wait_inherits_priority(futex) || (futex->value && futex->value != UINT32_MAX);
}

static struct pthread_wait mutex_of(uint64_t address, uint32_t kind, uint32_t owner)
{
	uint32_t type = kind & KIND_TYPE;

	return (struct pthread_wait){ "mutex", address, owner, .is_shared = kind & KIND_SHARED,
				      .is_reentrant =
					      type == TYPE_RECURSIVE || type == TYPE_CHECKED };
}

static bool fits_glibc_mutex(const struct glibc_mutex *mutex, const struct futex_wait *futex)
{
	const uint32_t known =
		KIND_TYPE | KIND_SHARED | GLIBC_ROBUST | GLIBC_INHERITS | GLIBC_ELISION;
	bool inherits = mutex->kind & GLIBC_INHERITS;

	if (mutex->kind & ~known || !is_id(mutex->owner) || !is_id(mutex->users) ||
	    inherits != futex_wait_inherits_priority(futex) ||
	    futex->is_shared != !!(mutex->kind & KIND_SHARED))
		return false;
	if (inherits || mutex->kind & GLIBC_ROBUST)
		return mutex->futex == (mutex->owner | FUTEX_WAITERS) && mutex->level;
	return futex->value == IS_CONTENDED && mutex->futex - 1 < IS_CONTENDED &&
	       (futex->operation == FUTEX_WAIT || futex->has_timeout) &&
	       !!mutex->level == ((mutex->kind & KIND_TYPE) == TYPE_RECURSIVE) &&
	       !mutex->robust_links[0] && !mutex->robust_links[1];
}

/* Readers and writers wait on a futex each, and which this is shows only by what fits. */
static struct pthread_wait read_glibc_rwlock(const struct memory *memory,
					     const struct futex_wait *futex)
{
	static const size_t places[] = { offsetof(struct glibc_rwlock, phase_futex),
					 offsetof(struct glibc_rwlock, writers_futex) };
	uint64_t address = futex->address - places[futex->address % sizeof(uint64_t) != 0];
	struct glibc_rwlock lock;

	if (futex->value != FUTEX_IS_AWAITED ||
	    !memory_read(memory, address, &lock, sizeof(lock)) ||
	    (lock.state & WRITER_HOLDS) != WRITER_HOLDS || (lock.phase_futex | 2) != 3 ||
	    (lock.writers_futex | 2) != 3 || lock.padding[0] || lock.padding[1] ||
	    !is_id(lock.writer) || lock.is_shared != futex->is_shared)
		return (struct pthread_wait){ 0 };
	return (struct pthread_wait){ "rwlock", address, lock.writer, lock.is_shared,
				      .is_reentrant = true };
}

static struct pthread_wait read_glibc(const struct memory *memory, const struct futex_wait *futex)
{
	struct glibc_mutex mutex;

	if (futex->address % sizeof(uint64_t) ||
	    !memory_read(memory, futex->address, &mutex, sizeof(mutex)) ||
	    !fits_glibc_mutex(&mutex, futex))
		return read_glibc_rwlock(memory, futex);
	return mutex_of(futex->address, mutex.kind, mutex.owner);
}

/* A normal mutex has EBUSY where the others have their owner. */
static struct pthread_wait read_musl(const struct memory *memory, const struct futex_wait *futex)
{
	uint64_t address = futex->address - offsetof(struct musl_mutex, futex);
	struct musl_mutex mutex;

	if (address % sizeof(uint64_t) || !memory_read(memory, address, &mutex, sizeof(mutex)))
		return (struct pthread_wait){ 0 };

	uint32_t owner = mutex.futex & FUTEX_TID_MASK;
	bool inherits = mutex.kind & MUSL_INHERITS;
	bool has_owner = mutex.kind & ~KIND_SHARED;
	if (mutex.kind & ~(KIND_TYPE | KIND_SHARED | MUSL_ROBUST | MUSL_INHERITS) ||
	    (mutex.kind & KIND_TYPE) == KIND_TYPE || !(mutex.futex & FUTEX_WAITERS) ||
	    !(is_id(owner) || mutex.futex == (FUTEX_WAITERS | FUTEX_OWNER_DIED)) ||
	    (!has_owner && owner != EBUSY) || inherits != futex_wait_inherits_priority(futex) ||
	    futex->is_shared != !!(mutex.kind & KIND_SHARED) ||
	    (!inherits && (!is_id(mutex.waiters) || !(futex->value & FUTEX_WAITERS))) ||
	    mutex.unused[0] || mutex.unused[1])
		return (struct pthread_wait){ 0 };
	return mutex_of(address, mutex.kind, has_owner ? owner : 0);
}

struct pthread_wait pthread_wait_read(const struct memory *memory, enum c_library library,
				      const struct futex_wait *futex)
{
	if (library == LIBRARY_GLIBC)
		return read_glibc(memory, futex);
	return library == LIBRARY_MUSL ? read_musl(memory, futex) : (struct pthread_wait){ 0 };
}

uint64_t pthread_wait_joined(enum c_library library, const struct futex_wait *futex)
{
	if (library == LIBRARY_GLIBC)
		return futex->is_shared ? futex->address - GLIBC_THREAD_ID : 0;
	return library == LIBRARY_MUSL ? futex->address - MUSL_ID_TO_DETACH_STATE - MUSL_THREAD_ID
				       : 0;
}
