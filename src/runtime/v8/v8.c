#include "runtime/v8/v8.h"

#include <stdio.h>

#include "runtime/module_traits.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/operations.h"
#include "runtime/v8/store.h"

#define OBSTACLE_CURE "use Node 18, 20, 22, 24 or 26 on x86-64 to get JavaScript frames"

static void *recognize(const struct module *module)
{
	return v8_build_detect(module->image);
}

static bool is_own_file(const char *name)
{
	return equals(name, "node") || equals(name, "nodejs") || starts_with(name, "libnode.so");
}

/* The ways into JavaScript and out of it. */
static bool is_plumbing(const char *function)
{
	static const char *const prefixes[] = {
		"Builtins_JSEntry",
		"Builtins_JSConstructEntry",
		"Builtins_JSConstructStub",
		"Builtins_JSBuiltinsConstructStub",
		"Builtins_JSRunMicrotasksEntry",
		"Builtins_InterpreterPushArgs",
		"Builtins_CEntry",
		"Builtins_CallApiCallback",
		"v8::internal::(anonymous namespace)::Invoke",
		"v8::internal::Execution::",
	};

	return find_prefix(function, prefixes, ARRAY_SIZE(prefixes));
}

static void adopt(struct runtime_host *host, struct process *process, const struct v8_build *build,
		  uint32_t module)
{
	struct process_state *state = process_state(process);
	struct v8_store *store = state->of_runtime[RUNTIME_V8] = calloc(1, sizeof(*store));

	if (!store)
		return;
	store->build = *build;
	store->module = module;
	if (build->obstacle)
		return;
	state->has_runtime = true;
	state->walkers |= 1U << RUNTIME_V8;
	state->settings.v8.layout = build->layout;
	v8_store_renew(host, process);
}

static void on_started(struct runtime_host *host, struct process *process,
		       const struct process *parent)
{
	const struct v8_store *inherited = parent ? v8_store_of(parent) : NULL;

	if (inherited)
		adopt(host, process, &inherited->build, inherited->module);
}

static void on_mapped(struct runtime_host *host, struct process *process,
		      const struct mapping *mapping)
{
	uint64_t bias;
	const struct module *module = modules_for_mapping(host->modules, process, mapping, &bias);
	struct module_traits *traits = module_known_traits(module);
	const struct v8_build *build = traits ? traits->builds[RUNTIME_V8] : NULL;

	if (!build || v8_store_of(process))
		return;
	if (build->obstacle)
		module_warn_of_runtime(host, module, "V8 %s %s", build->version, build->obstacle);
	adopt(host, process, build, module->serial);
	log_detail(host->logger, "process %d runs V8 %s", process->pid, build->version);
}

static void on_removing(struct runtime_host *host, struct process *process)
{
	AUTO_FREE struct v8_store *store = v8_store_of(process);

	if (store)
		v8_store_clear(host, store);
}

static void add_code(struct runtime_host *host, struct process *process,
		     const struct code_copy *code)
{
	struct v8_store *store = v8_store_of(process);

	if (!store || !code->head->code.is_javascript)
		return;
	v8_store_limit(host, process);
	v8_store_add_names(host, store, code);
}

static void age_code(struct runtime_host *host, struct process *process)
{
	const struct v8_store *store = v8_store_of(process);

	if (store && store->charged_bytes)
		v8_store_renew(host, process);
}

static bool examine(struct runtime_host *host, struct process *process,
		    struct runtime_finding *finding)
{
	const struct v8_store *store = v8_store_of(process);

	(void)host;
	if (!store)
		return false;

	const struct v8_build *build = &store->build;
	finding->subject = "JavaScript";
	if (build->obstacle) {
		finding->cure = OBSTACLE_CURE;
		snprintf(finding->text, sizeof(finding->text),
			 "V8 %s %s, so stacks have only native and kernel frames", build->version,
			 build->obstacle);
	} else {
		snprintf(finding->text, sizeof(finding->text),
			 "V8 %s: interpreted, baseline and optimised frames are read, %s",
			 build->version,
			 build->code.bytecode_count
				 ? "with lines and inlined calls"
				 : "but baseline ones have no lines, since its file is stripped");
	}
	return true;
}

const struct runtime v8_runtime = {
	.recognize = recognize,
	.free_build = free,
	.is_own_file = is_own_file,
	.is_plumbing = is_plumbing,
	.is_operation = v8_is_operation,
	.on_started = on_started,
	.on_mapped = on_mapped,
	.on_removing = on_removing,
	.add_code = add_code,
	.age_code = age_code,
	.account_for = v8_account_for,
	.examine = examine,
};
