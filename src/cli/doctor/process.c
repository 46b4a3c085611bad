#include "cli/doctor/process.h"

#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "capture/capabilities.h"
#include "cli/doctor/debug_package.h"
#include "collect/target.h"
#include "native/file_obstacle.h"
#include "native/patience.h"
#include "runtime/cpython/cpython.h"

#define MAX_CURE 512

struct examination {
	struct findings *findings;
	struct collector *collector;
	struct process *process;
	struct table seen; /* of flags, by a module's serial */
	struct debug_packages packages;
	bool has_interpreter;
};

struct reading_job {
	struct job job;
	struct memory memory;
	uint64_t address;
	int error;
};

static void read_through_any_thread(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;
	pid_list threads = { 0 };
	char byte;

	error_free(procfs_list_threads(job->memory.tid, &threads));
	vector_for_each(tid, &threads) {
		struct memory memory = memory_via(&job->memory, *tid);

		job->error = memory_read(&memory, job->address, &byte, sizeof(byte)) ? 0 : errno;
		if (job->error != ESRCH)
			break;
	}
	vector_free(&threads);
}

static struct error *check_memory(const struct examination *examination)
{
	struct process *process = examination->process;
	struct reading_job *job = calloc(1, sizeof(*job));

	if (!job)
		return error_oom();
	*job = (struct reading_job){ { read_through_any_thread, job_free },
				     process->memory,
				     process->mappings.count ? process->mappings.items[0].start : 0,
				     0 };
	if (!processes_run_job(collector_processes(examination->collector), process, &job->job))
		return error_new(ETIMEDOUT, "look for a hung file system or swap device under it",
				 "reading it blocks, so its stacks may stop short");

	bool is_refused = job->error == EPERM;
	free(job);
	return is_refused
		       ? error_new(
				 EPERM,
				 capabilities_ptrace_cure(
					 "grant CAP_SYS_PTRACE; kernel.yama.ptrace_scope must be "
					 "below 3"),
				 "it may not be read, so the stacks of sleeping threads stop short")
		       : NULL;
}

static void report_interpreter(struct examination *examination, const struct mapped_file *file,
			       struct module *module)
{
	const struct module_traits *traits = module ? runtimes_examine_module(module) : NULL;
	const struct python_build *build = traits ? traits->builds[RUNTIME_CPYTHON] : NULL;

	if (!build)
		return;

	const struct python_version *version = python_build_version(build);
	const char *obstacle = python_build_obstacle(build);
	bool is_read = cpython_is_in(examination->process, module);

	examination->has_interpreter = true;
	if (obstacle)
		findings_add(examination->findings, VERDICT_WARNING, "Python",
			     "run the program on a release that stacktap knows, or update stacktap",
			     "%s in %s %s, so there will be no Python frames", version->text,
			     file->path, obstacle);
	else
		findings_add(examination->findings, is_read ? VERDICT_OK : VERDICT_NOTE, "Python",
			     NULL, "CPython %s%s in %s%s", version->text,
			     version->is_free_threaded ? " (free-threaded)" : "", module->path,
			     is_read ? "" : " is loaded, but is not the one that is read");
}

static void report_other_runtimes(struct examination *examination)
{
	for_each_runtime_with(examine, runtime) {
		struct runtime_finding finding = { 0 };

		if (!runtime->examine(collector_runtime_host(examination->collector),
				      examination->process, &finding))
			continue;
		examination->has_interpreter = true;
		findings_add(examination->findings, finding.cure ? VERDICT_WARNING : VERDICT_OK,
			     finding.subject, finding.cure, "%s", finding.text);
	}
}

static void suggest_debug_file(const struct examination *examination, const struct module *module,
			       char cure[MAX_CURE])
{
	const char *package = debug_packages_find(&examination->packages, module->path);
	const char *build_id = image_build_id(module->image);

	if (package)
		snprintf(cure, MAX_CURE, "install %s, or set DEBUGINFOD_URLS", package);
	else if (*build_id)
		snprintf(cure, MAX_CURE,
			 "do not strip it, or give --debug-dir the debug file of build id %s",
			 build_id);
	else
		snprintf(cure, MAX_CURE, "do not strip it");
}

static void report_symbols(const struct examination *examination, const struct module *module)
{
	enum symbol_detail detail = module->namer->detail;
	char cure[MAX_CURE];

	if (module->is_damaged) {
		findings_add(examination->findings, VERDICT_WARNING, "symbols",
			     "install it, or its debug file, again", "%s: damaged", module->path);
	} else if (detail == SYMBOLS_EXPORTS) {
		suggest_debug_file(examination, module, cure);
		findings_add(examination->findings, VERDICT_NOTE, "symbols", cure,
			     "%s: stripped, so many functions have no names", module->path);
	} else {
		findings_add(examination->findings, VERDICT_OK, "symbols", NULL, "%s: names%s",
			     module->path, detail == SYMBOLS_LINES ? " and lines" : ", no lines");
	}
}

static void report_go(struct findings *findings, const struct module *module)
{
	const struct namer *namer = module->namer;
	const char *version = *namer->go_version ? namer->go_version : "of an unknown version";

	if (namer->go_format == GO_FORMAT_UNKNOWN)
		findings_add(
			findings, VERDICT_WARNING, "Go",
			"build it with Go " GO_KNOWN_VERSIONS ", or update stacktap",
			"Go %s in %s: its function table cannot be read, so stacks may stop short",
			version, module->path);
	else if (namer->go_format)
		findings_add(findings, VERDICT_OK, "Go", NULL,
			     "Go %s in %s: goroutines across system stacks and cgo; %s", version,
			     module->path,
			     namer->detail == SYMBOLS_LINES ? "lines and inlined calls"
							    : "no inlined calls");
}

static void report_obstacle(struct findings *findings, struct file_obstacle obstacle)
{
	if (obstacle.cause == CAUSE_FILE_STALLED)
		findings_add(findings, VERDICT_WARNING, "file", "check its file system",
			     "%s: reading it stalls, so stacks end there", obstacle.path);
	else
		findings_add(findings, VERDICT_WARNING, "file", file_obstacle_cure(obstacle.error),
			     "%s: cannot be opened or read (%s), so stacks end there",
			     obstacle.path, strerror(obstacle.error));
}

static bool survey(struct module *module)
{
	struct namer *namer = patience_await_names(module) ? modules_namer(module) : NULL;

	if (!namer)
		return false;
	namer->wants_survey = true;
	modules_submit_namer(module);
	return module->naming && patience_await_names(module);
}

static void report_file(struct examination *examination, const struct mapped_file *file,
			struct module *module)
{
	struct findings *findings = examination->findings;

	if (!module || !module->image) {
		report_obstacle(findings, file_obstacle_find(file, module));
	} else if (!survey(module)) {
		findings_add(findings, VERDICT_WARNING, "symbols",
			     "check its file system, and that of its debug file",
			     "%s: reading them stalls", module->path);
	} else {
		report_go(findings, module);
		report_symbols(examination, module);
		if (!module->namer->has_unwind_tables)
			findings_add(findings, VERDICT_WARNING, "unwind tables",
				     "build it with -fasynchronous-unwind-tables",
				     "%s: most of its code has none, so stacks may end there",
				     module->path);
	}
}

static void want_package(struct examination *examination, const struct mapped_file *file,
			 struct module *module)
{
	(void)module;
	debug_packages_want(&examination->packages, file->path);
}

/* The module is NULL for a file that has not been read. */
static void visit_files(struct examination *examination,
			void (*visit)(struct examination *examination,
				      const struct mapped_file *file, struct module *module))
{
	struct collector *collector = examination->collector;

	vector_for_each(mapping, &examination->process->mappings) {
		uint64_t bias;

		processes_unpark(collector_processes(collector), examination->process, mapping);

		struct module *module = modules_for_mapping(collector_modules(collector),
							    examination->process, mapping, &bias);
		const struct mapped_file *file = mapping->file;
		bool *is_seen = file && !(module && module->is_generated)
					? table_ensure(&examination->seen, &file->serial,
						       sizeof(file->serial), sizeof(*is_seen))
					: NULL;

		if (!is_seen || *is_seen)
			continue;
		*is_seen = true;
		visit(examination, file, module);
	}
	table_clear(&examination->seen);
}

static void keep_failure(void *context, pid_t pid, struct error *error)
{
	(void)pid;
	*(struct error **)context = error;
}

static struct error *attach(struct collector *collector, pid_t id, struct process **process)
{
	struct target target = { .pids = { &id, 1, 1 } };
	struct process_status status;
	struct error *refusal = NULL;

	TRY(target_attach(&target, collector, keep_failure, &refusal) ?: refusal);
	*process = procfs_status(id, &status)
			   ? processes_by_pid(collector_processes(collector), status.pid)
			   : NULL;
	return *process ? NULL
			: error_new(ESRCH, "check the id with ps", "process %d has ended", id);
}

void doctor_examine_process(struct findings *findings, struct collector *collector, pid_t pid)
{
	struct examination examination = { .findings = findings, .collector = collector };
	struct error *error = attach(collector, pid, &examination.process);
	struct identity user;
	AUTO_FREE char *name = read_kernel_file(NULL, "/proc/%d/comm", pid);

	if (!examination.process) {
		findings_check(findings, VERDICT_FAILURE, "process", error, NULL);
		return;
	}
	findings_add(findings, VERDICT_OK, "process", NULL, "%d (%.*s)", examination.process->pid,
		     name ? (int)strlen(name) - 1 : 0, name ?: "");
	findings_check(findings, VERDICT_WARNING, "memory", check_memory(&examination), "readable");
	visit_files(&examination, report_interpreter);
	report_other_runtimes(&examination);
	if (!examination.has_interpreter)
		findings_add(findings, VERDICT_NOTE, "Python", NULL,
			     "no CPython found, so stacks have native and kernel frames");
	visit_files(&examination, want_package);
	if (examination.process->root && identity_read(pid, &user))
		debug_packages_search(&examination.packages, examination.process->root->fd, &user);
	visit_files(&examination, report_file);
	debug_packages_clear(&examination.packages);
}
