#include "runtime/cpython/interpreters.h"

#include "base/clock.h"
#include "runtime/cpython/asyncio_search.h"

/* For each generation of a process's code. A large program's hot code takes a tenth of this. */
#define CODE_QUOTA_BYTES (16 << 20)

#define MAX_CANDIDATES 8
#define COMPARISON_INTERVAL_NS (100 * NS_PER_MS)

struct candidate {
	uint32_t module;
	struct python_runtime runtime;
};

void interpreters_inform_bpf(const struct interpreters *interpreters, const struct process *process)
{
	const struct process_state *state = process_state(process);
	struct space_settings settings = { .foreign_stack_bytes = state->foreign_stack_bytes };

	if (state->has_python)
		settings.python = state->runtime.interpreter;
	if (!interpreters->source->describe_space(interpreters->source, process->space, &settings))
		log_detail(interpreters->logger, "no room in BPF for process %d", process->pid);
}

static struct loaded_image find_executable(const struct interpreters *interpreters,
					   const struct process *process)
{
	struct loaded_image executable = { 0 };

	vector_for_each(mapping, &process->mappings) {
		if (!mapping->file || !mapping->file->is_executable)
			continue;

		const struct module *module = modules_for_mapping(interpreters->modules, process,
								  mapping, &executable.bias);
		executable.image = module ? module->image : NULL;
		break;
	}
	return executable;
}

static bool examine(const struct interpreters *interpreters, const struct process *process,
		    const struct mapping *mapping, struct candidate *candidate)
{
	uint64_t bias = 0;
	struct module *module =
		mapping->file ? modules_for_mapping(interpreters->modules, process, mapping, &bias)
			      : NULL;
	struct module_traits *traits = module ? module_traits(module) : NULL;

	if (!traits || !traits->python)
		return false;

	const char *obstacle = python_build_obstacle(traits->python);
	if (obstacle && !traits->has_warned) {
		traits->has_warned = true;
		log_warning(interpreters->logger,
			    "Python %s %s, so %s gets only native and kernel frames",
			    python_build_version(traits->python)->text, obstacle, module->path);
	}

	struct loaded_image executable = find_executable(interpreters, process);
	candidate->module = module->serial;
	return python_runtime_locate(traits->python, bias, &executable, &candidate->runtime);
}

static bool is_current(const struct process_state *state, const struct candidate *candidate)
{
	return state->has_python && state->python_module == candidate->module &&
	       state->runtime.interpreter.code_type == candidate->runtime.interpreter.code_type;
}

static void drop_codes(struct interpreters *interpreters, struct python_codes *codes)
{
	interpreters->code_bytes -= codes->bytes;
	python_codes_clear(codes);
}

/* A new salt makes BPF send all code again. */
static void renew_salt(struct interpreters *interpreters, struct process *process)
{
	struct process_state *state = process_state(process);

	drop_codes(interpreters, &state->codes[1]);
	state->codes[1] = state->codes[0];
	state->codes[0] = (struct python_codes){ 0 };
	state->runtime.interpreter.salt = ++interpreters->last_salt;
	interpreters_inform_bpf(interpreters, process);
}

static void adopt(struct interpreters *interpreters, struct process *process,
		  const struct candidate *candidate)
{
	struct process_state *state = process_state(process);

	state->has_python = true;
	state->python_module = candidate->module;
	state->runtime = candidate->runtime;
	/* Its line tables would be read by the rules of the wrong version. */
	drop_codes(interpreters, &state->codes[0]);
	renew_salt(interpreters, process);
	log_detail(interpreters->logger, "process %d runs Python %s", process->pid,
		   state->runtime.version.text);
}

void interpreters_on_mapped(struct interpreters *interpreters, struct process *process,
			    const struct mapping *mapping)
{
	struct process_state *state = process_state(process);
	struct candidate candidate;

	if (state && mapping->file)
		asyncio_search_note_file(state, mapping->file->path);
	if (!state || !examine(interpreters, process, mapping, &candidate) ||
	    is_current(state, &candidate))
		return;
	if (!state->has_python) {
		adopt(interpreters, process, &candidate);
		return;
	}
	state->has_rival = true;
	state->compared_at = 0;
	interpreters_choose_live(interpreters, process);
}

void interpreters_on_started(struct interpreters *interpreters, struct process *process,
			     const struct process *parent)
{
	const struct process_state *inherited = parent ? process_state(parent) : NULL;
	struct process_state *state = process->attachment = calloc(1, sizeof(*state));

	if (!state)
		return;
	if (!inherited) {
		vector_for_each(mapping, &process->mappings)
			interpreters_on_mapped(interpreters, process, mapping);
		return;
	}
	*state = *inherited;
	memset(state->codes, 0, sizeof(state->codes));
	/* The fork copied the parent's settings, unless it came before they were made. */
	if (state->has_python)
		interpreters_inform_bpf(interpreters, process);
}

void interpreters_on_removing(struct interpreters *interpreters, struct process *process)
{
	struct process_state *state = TAKE(process->attachment);

	for (size_t i = 0; state && i < ARRAY_SIZE(state->codes); i++)
		drop_codes(interpreters, &state->codes[i]);
	free(state);
}

static size_t code_bytes_of(const struct process *process)
{
	const struct process_state *state = process_state(process);

	return state ? state->codes[0].bytes + state->codes[1].bytes : 0;
}

static void keep_largest(void *context, struct process *process)
{
	struct process **largest = context;

	if (code_bytes_of(process) > code_bytes_of(*largest))
		*largest = process;
}

void interpreters_add_code(struct interpreters *interpreters, struct process *process,
			   const struct code_copy *code)
{
	struct process_state *state = process_state(process);

	if (!state)
		return;

	size_t bytes_before = state->codes[0].bytes;
	python_codes_add(&state->codes[0], code);
	interpreters->code_bytes += state->codes[0].bytes - bytes_before;

	struct managed_frame start = { .code_id = code->head->code.id };
	struct frame frame;
	if (python_codes_describe(&state->codes[0], &state->runtime.version, &start, &frame))
		asyncio_search_note_file(state, frame.file);
	if (state->codes[0].bytes > CODE_QUOTA_BYTES) {
		renew_salt(interpreters, process);
	} else if (interpreters->code_bytes > interpreters->max_code_bytes) {
		processes_visit(interpreters->processes, keep_largest, &process);
		renew_salt(interpreters, process);
	}
}

static void age_code(void *context, struct process *process)
{
	if (code_bytes_of(process))
		renew_salt(context, process);
}

void interpreters_age_code(struct interpreters *interpreters)
{
	processes_visit(interpreters->processes, age_code, interpreters);
}

struct liveness_job {
	struct job job;
	struct memory memory;
	struct candidate candidates[MAX_CANDIDATES];
	size_t count;
	size_t live; /* `count` if none is */
};

static void find_live(struct job *base)
{
	struct liveness_job *job = (struct liveness_job *)base;

	while (job->live < job->count &&
	       !python_runtime_is_live(&job->candidates[job->live].runtime, &job->memory))
		job->live++;
}

void interpreters_choose_live(struct interpreters *interpreters, struct process *process)
{
	struct process_state *state = process_state(process);

	if (!state || !state->has_rival ||
	    monotonic_ns() - state->compared_at < COMPARISON_INTERVAL_NS)
		return;
	state->compared_at = monotonic_ns();

	struct liveness_job *job = calloc(1, sizeof(*job));
	if (!job)
		return;
	job->job = (struct job){ find_live, job_free };
	job->memory = process->memory;
	vector_for_each(mapping, &process->mappings) {
		struct candidate *candidate = &job->candidates[job->count];

		if (job->count == MAX_CANDIDATES ||
		    !examine(interpreters, process, mapping, candidate))
			continue;
		/* The current one goes first, so that it stays if several are live. */
		if (job->count++ && is_current(state, candidate)) {
			struct candidate current = *candidate;

			*candidate = job->candidates[0];
			job->candidates[0] = current;
		}
	}
	if (!processes_run_job(interpreters->processes, process, &job->job))
		return;
	if (job->live < job->count && !is_current(state, &job->candidates[job->live]))
		adopt(interpreters, process, &job->candidates[job->live]);
	free(job);
}

void interpreters_widen_foreign_stacks(struct interpreters *interpreters, struct process *process,
				       uint32_t copied_bytes)
{
	struct process_state *state = process_state(process);
	uint64_t wanted = MIN(2 * (uint64_t)copied_bytes, MAX_STACK_BYTES);

	if (!state || state->foreign_stack_bytes >= wanted)
		return;
	state->foreign_stack_bytes = wanted;
	interpreters_inform_bpf(interpreters, process);
}
