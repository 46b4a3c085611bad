#include "runtime/hotspot/hotspot.h"

#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/jvm.h"

static void *recognize(const struct module *module)
{
	struct vm_symbols found;
	struct vm_symbols *symbols =
		vm_symbols_find(module->image, &found) ? malloc(sizeof(found)) : NULL;

	if (symbols)
		*symbols = found;
	return symbols;
}

static bool is_own_file(const char *name)
{
	return equals(name, "libjvm.so");
}

static bool is_plumbing(const char *function)
{
	static const char *const prefixes[] = {
		"JavaCalls::call", "jni_invoke_",
		"jni_Call",        "thread_native_entry",
		"java_start",      "Thread::call_run",
		"JavaThread::run", "JavaThread::thread_main_inner",
		"thread_entry",    "os::os_exception_wrapper",
	};

	return find_prefix(function, prefixes, ARRAY_SIZE(prefixes));
}

const struct runtime hotspot_runtime = {
	.recognize = recognize,
	.free_build = free,
	.is_own_file = is_own_file,
	.is_plumbing = is_plumbing,
	.is_trampoline = hotspot_is_trampoline,
	.on_started = jvm_on_started,
	.on_mapped = jvm_on_mapped,
	.on_removing = jvm_on_removing,
	.age_code = jvm_age_code,
	.account_for = hotspot_account_for,
	.examine = jvm_examine,
};
