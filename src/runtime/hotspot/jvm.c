#include "runtime/hotspot/jvm.h"

#include <stdio.h>

#include "runtime/module_traits.h"

struct looking_job {
	struct job job;
	struct memory memory;
	pid_t other_tid;
	struct vm vm;
};

static void run_looking(struct job *base)
{
	struct looking_job *job = (struct looking_job *)base;

	if (!memory_word(&job->memory, job->vm.symbols.tables[TABLE_FIELDS]))
		job->memory = memory_via(&job->memory, job->other_tid);
	vm_read(&job->memory, &job->vm);
}

static void describe_obstacle(const struct vm *vm, char *text, size_t size)
{
	if (vm->lack && vm->version >= OLDEST_JDK && vm->version <= NEWEST_JDK)
		snprintf(text, size, "HotSpot %s does not say where %s is", vm->release, vm->lack);
	else
		snprintf(text, size, "HotSpot %s is not one of JDK %d to %d", vm->release,
			 OLDEST_JDK, NEWEST_JDK);
}

static struct module *find_library(const struct runtime_host *host, const struct process *process)
{
	const struct mapping *mapping = mappings_find(&process->mappings, jvm_of(process)->library);
	uint64_t bias;

	return mapping ? modules_for_mapping(host->modules, process, mapping, &bias) : NULL;
}

static void warn_of_unknown(const struct runtime_host *host, const struct process *process)
{
	char obstacle[256];

	describe_obstacle(&jvm_of(process)->vm, obstacle, sizeof(obstacle));
	module_warn_of_runtime(host, find_library(host, process), "%s", obstacle);
}

void jvm_look(struct runtime_host *host, struct process *process, pid_t tid)
{
	struct process_state *state = process_state(process);
	struct jvm *jvm = jvm_of(process);
	struct looking_job *job = process->ended_at ? NULL : malloc(sizeof(*job));

	jvm->tried_at = host->source->now(host->source);
	if (!job)
		return;
	*job = (struct looking_job){
		{ run_looking, job_free }, process->memory, tid, .vm.symbols = jvm->vm.symbols
	};
	if (!processes_run_job(host->processes, process, &job->job))
		return;
	jvm->vm = job->vm;
	free(job);
	if (jvm->vm.state == VM_UNKNOWN) {
		state->walkers &= ~(1 << RUNTIME_HOTSPOT);
		warn_of_unknown(host, process);
	} else if (jvm->vm.state == VM_READABLE) {
		memcpy(state->settings.counters, jvm->vm.counters, sizeof(jvm->vm.counters));
		runtime_host_publish(host, process);
		log_detail(host->logger, "process %d runs HotSpot %s", process->pid,
			   jvm->vm.release);
	}
}

static struct jvm *add_jvm(struct process *process)
{
	struct process_state *state = process_state(process);
	struct jvm *jvm = state->of_runtime[RUNTIME_HOTSPOT] = calloc(1, sizeof(*jvm));

	state->walkers |= jvm ? 1 << RUNTIME_HOTSPOT : 0;
	return jvm;
}

void jvm_on_mapped(struct runtime_host *host, struct process *process,
		   const struct mapping *mapping)
{
	uint64_t bias;
	const struct module_traits *traits =
		module_known_traits(modules_for_mapping(host->modules, process, mapping, &bias));
	const struct vm_symbols *symbols = traits ? traits->builds[RUNTIME_HOTSPOT] : NULL;
	struct jvm *jvm = symbols && !jvm_of(process) ? add_jvm(process) : NULL;

	if (!jvm)
		return;
	jvm->library = mapping->start;
	jvm->vm.symbols = *symbols;
	vm_symbols_move(&jvm->vm.symbols, bias);
	jvm_look(host, process, process->pid);
}

/* A fork has its parent's frames until it calls exec. */
void jvm_on_started(struct runtime_host *host, struct process *process,
		    const struct process *parent)
{
	const struct jvm *inherited = parent ? jvm_of(parent) : NULL;
	struct jvm *jvm = inherited && inherited->vm.state != VM_UNKNOWN ? add_jvm(process) : NULL;

	(void)host;
	if (jvm)
		*jvm = (struct jvm){ .vm = inherited->vm, .library = inherited->library };
}

void jvm_on_removing(struct runtime_host *host, struct process *process)
{
	struct jvm *jvm = jvm_of(process);

	if (!jvm)
		return;
	copies_clear(&jvm->copies, host);
	table_clear(&jvm->stub_names);
	free(jvm);
}

void jvm_age_code(struct runtime_host *host, struct process *process)
{
	struct jvm *jvm = jvm_of(process);

	if (!jvm)
		return;
	copies_drop_unused(&jvm->copies, host, jvm->aged_at);
	jvm->aged_at = host->source->now(host->source);
}

bool jvm_examine(struct runtime_host *host, struct process *process,
		 struct runtime_finding *finding)
{
	const struct jvm *jvm = jvm_of(process);
	const struct module *module = jvm ? find_library(host, process) : NULL;
	char obstacle[256];

	if (!module)
		return false;
	finding->subject = "Java";
	if (jvm->vm.state == VM_STARTING) {
		finding->cure = "ask again once it runs Java code";
		snprintf(finding->text, sizeof(finding->text),
			 "HotSpot in %s has not started, or cannot be read", module->path);
	} else if (jvm->vm.state == VM_UNKNOWN) {
		finding->cure =
			"run the program on a release that stacktap knows, or update stacktap";
		describe_obstacle(&jvm->vm, obstacle, sizeof(obstacle));
		snprintf(finding->text, sizeof(finding->text),
			 "%s, so there will be no Java frames", obstacle);
	} else {
		bool is_blind = jvm->vm.code_counter == COUNTS_NOTHING;

		finding->cure = is_blind ? "use a JDK whose libjvm has its symbols" : NULL;
		snprintf(finding->text, sizeof(finding->text),
			 "HotSpot %s in %s: interpreted, compiled and inlined frames%s",
			 jvm->vm.release, module->path,
			 is_blind ? "; it is stripped, so compiled code that is replaced just "
				    "after a "
				    "sample can get its successor's name"
				  : "");
	}
	return true;
}
