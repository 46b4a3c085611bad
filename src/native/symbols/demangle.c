#include "native/symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <signal.h>

#include "base/clock.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* libiberty's own limit for C++, which keeps its arrays on the stack. */
#define MAX_CXX_BYTES 1024
#define MAX_RUST_BYTES 4096
#define CPU_LIMIT_NS (100 * NS_PER_MS)

/* The work can triple with every three back references. */
#define MAX_UNTIMED_REFERENCES 30

/* Back references let a short name stand for an exponentially long one, and libiberty can be
 * stopped only by jumping out of it. Its callback interface is made to be safe in signal handlers.
 */
struct attempt {
	sigjmp_buf escape;
	char *text;
	size_t length;
};

static void append(const char *piece, size_t size, void *context)
{
	struct attempt *attempt = context;

	if (size >= MAX_DEMANGLED_BYTES - attempt->length)
		siglongjmp(attempt->escape, DEMANGLING_DECLINED);
	memcpy(attempt->text + attempt->length, piece, size);
	attempt->length += size;
	attempt->text[attempt->length] = '\0';
}

static void on_time_out(int signal, siginfo_t *details, void *context)
{
	struct attempt *attempt = details->si_value.sival_ptr;

	(void)signal;
	(void)context;
	if (details->si_code == SI_TIMER)
		siglongjmp(attempt->escape, DEMANGLING_TIMED_OUT);
}

/* libiberty counts through the lifetimes of a `for<...>` even where it prints nothing. The Rust
 * demangler may allocate, so it is better kept from running into the timer. */
static bool binds_many_lifetimes(const char *name)
{
	for (const char *binder = name; (binder = strchr(binder + 1, 'G'));) {
		size_t digits = 0;

		while (isalnum((unsigned char)binder[1 + digits]))
			digits++;
		if (strchr("FD", binder[-1]) && digits > 1 && binder[1 + digits] == '_')
			return true;
	}
	return false;
}

static bool demangle_rust(const char *mangled, struct attempt *attempt)
{
	if (strlen(mangled) > MAX_RUST_BYTES ||
	    (starts_with(mangled, "_R") && binds_many_lifetimes(mangled)))
		return false;
	return rust_demangle_callback(mangled, DMGL_NO_OPTS, append, attempt);
}

/* Parameters are not read, so the beginning of an over-long name is often enough. */
static bool demangle_cxx(const char *mangled, struct attempt *attempt)
{
	char head[MAX_CXX_BYTES + 1] = "";

	memcpy(head, mangled, strnlen(mangled, MAX_CXX_BYTES));
	attempt->length = 0;
	return cplus_demangle_v3_callback(head, DMGL_ANSI, append, attempt);
}

/* Counts what could be one: a substitution or a template's parameter. */
static size_t count_back_references(const char *name)
{
	size_t count = 0;

	while ((name = strpbrk(name, "ST"))) {
		name++;
		count += name[strspn(name, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '_';
	}
	return count;
}

/* Matches what numba makes of a name such as <locals>, and gives the length of the word. */
static size_t match_escaped_word(const char *text)
{
	size_t length =
		starts_with(text, "_3c") ? strspn(text + 3, "abcdefghijklmnopqrstuvwxyz") : 0;

	return length && starts_with(text + 3 + length, "_3e") ? length : 0;
}

/* numba tags each of its functions with a serial number, as in [abi:v1]. */
static void unescape_numba_name(char *text)
{
	char *out = text;

	if (!strstr(text, "[abi:v"))
		return;
	for (const char *in = text; *in;) {
		size_t length = match_escaped_word(in);

		if (!length) {
			*out++ = *in++;
			continue;
		}
		*out++ = '<';
		out = (char *)memmove(out, in + 3, length) + length;
		*out++ = '>';
		in += 3 + length + 3;
	}
	*out = '\0';
}

static void set_timer(const timer_t *timer, uint64_t ns)
{
	if (timer)
		timer_settime(*timer, 0, &(struct itimerspec){ .it_value = timespec_from_ns(ns) },
			      NULL);
}

/* `timer` may be NULL. */
static enum demangling run(const char *mangled, struct attempt *attempt, const timer_t *timer)
{
	enum demangling result;

	switch (sigsetjmp(attempt->escape, 0)) {
	case 0:
		set_timer(timer, CPU_LIMIT_NS);
		/* Rust's older names are also valid as C++, so Rust is tried first. */
		result = (demangle_rust(mangled, attempt) || demangle_cxx(mangled, attempt)) &&
					 attempt->length
				 ? DEMANGLING_DONE
				 : DEMANGLING_DECLINED;
		break;
	case DEMANGLING_TIMED_OUT:
		result = DEMANGLING_TIMED_OUT;
		break;
	default:
		result = DEMANGLING_DECLINED;
	}
	set_timer(timer, 0);
	if (result == DEMANGLING_DONE)
		unescape_numba_name(attempt->text);
	return result;
}

void demangle_limit_by_timer(void)
{
	const struct sigaction action = { .sa_sigaction = on_time_out, .sa_flags = SA_SIGINFO };

	sigaction(SIGVTALRM, &action, NULL);
}

static bool may_use_timer(void)
{
	struct sigaction action;

	return sigaction(SIGVTALRM, NULL, &action) == 0 && action.sa_sigaction == on_time_out;
}

enum demangling demangle(const char *mangled, char text[MAX_DEMANGLED_BYTES])
{
	struct attempt attempt = { .text = text };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGVTALRM,
				  .sigev_value.sival_ptr = &attempt };
	sigset_t alarm;
	sigset_t old_mask;
	timer_t timer;

	if (!starts_with(mangled, "_Z") && !starts_with(mangled, "_R"))
		return DEMANGLING_DECLINED;
	if (!may_use_timer())
		return strnlen(mangled, MAX_RUST_BYTES + 1) > MAX_RUST_BYTES ||
				       count_back_references(mangled) > MAX_UNTIMED_REFERENCES
			       ? DEMANGLING_DECLINED
			       : run(mangled, &attempt, NULL);
	event._sigev_un._tid = gettid();
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
		return DEMANGLING_DECLINED;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGVTALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm, &old_mask);

	enum demangling result = run(mangled, &attempt, &timer);
	timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
	return result;
}
