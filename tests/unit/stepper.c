#include "stepper.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "processor.h"
#include "unit.h"

#define MAX_THREADS 8
#define MAX_STEPS_IN_VDSO 1000

struct caller {
	uint64_t pc;
	uint64_t sp; /* before its call, which is over once the stack pointer is back there */
};

struct thread {
	pid_t id;
	uint64_t last[REGISTER_COUNT]; /* zeroed before the first step */
	bool is_entering_handler;
	size_t steps_in_vdso; /* in a row */
	struct caller callers[MAX_FRAMES];
	size_t depth;
};

/* Where the kernel left the first stack pointer. A capture copies nothing above. */
static uint64_t main_stack_top;
static bool erases_tables;

static struct image *open_mapped(pid_t id, const char *path, uint64_t start, size_t size)
{
	struct image *image;

	if (equals(path, "[vdso]")) {
		AUTO_FREE void *bytes = malloc(size);

		assert_int_equal(read_memory(id, start, bytes, size), size);
		assert_ok(image_from_memory(bytes, size, path, &image));
	} else {
		assert_ok(image_open(open(path, O_RDONLY | O_CLOEXEC), path, &image));
	}
	return image;
}

static void add_module_at(pid_t id, uint64_t pc)
{
	char line[PATH_MAX], path[PATH_MAX];
	uint64_t start = 0, end = 0, offset = 0, address;

	snprintf(path, sizeof(path), "/proc/%d/maps", id);

	FILE *maps = fopen(path, "re");
	while (pc < start || pc >= end) {
		assert_non_null(fgets(line, sizeof(line), maps));
		sscanf(line, "%lx-%lx %*s %lx %*s %*s %4095s", &start, &end, &offset, path);
	}
	fclose(maps);

	struct image *image = open_mapped(id, path, start, end - start);
	assert_true(image_address_of_code(image, offset, end - start, &address) &&
		    module_count < MAX_MODULES);
	modules[module_count++] = (struct own_module){ .path = image_path(image),
						       .start = start,
						       .end = end,
						       .bias = start - address,
						       .image = image,
						       .cfi = cfi_new(image) };
	if (erases_tables)
		erase_tables(&modules[module_count - 1]);
}

static void add_caller(struct thread *thread, uint64_t pc, uint64_t sp)
{
	assert_true(thread->depth < MAX_FRAMES - 1);
	thread->callers[thread->depth++] = (struct caller){ pc, sp };
}

static void drop_callers_below(struct thread *thread, uint64_t sp)
{
	while (thread->depth && thread->callers[thread->depth - 1].sp <= sp)
		thread->depth--;
}

/* Accounts for the instruction that took the thread from `thread->last` to `now`. */
static void follow_step(struct thread *thread, const uint64_t now[REGISTER_COUNT])
{
	const uint64_t *last = thread->last;
	struct code_place place;

	if (thread->is_entering_handler) {
		uint64_t trampoline = processor_return_address(thread->id, now);

		if (!own_code.locate(NULL, trampoline, &place))
			add_module_at(thread->id, trampoline);
		add_caller(thread, last[REGISTER_PC], last[REGISTER_SP]);
		add_caller(thread, trampoline, now[REGISTER_SP] + CALL_PUSH_BYTES);
		return;
	}
	if (!last[REGISTER_PC] || last[REGISTER_PC] == now[REGISTER_PC])
		return;
	assert_true(own_code.locate(NULL, last[REGISTER_PC], &place));

	struct step done = processor_step_at(&place, last);
	if (done.kind == STEP_CALL)
		add_caller(thread, last[REGISTER_PC] + done.length - 1, last[REGISTER_SP]);
	else if (done.kind == STEP_RETURN)
		thread->depth--;
	else if (done.kind == STEP_LONG_JUMP)
		drop_callers_below(thread, now[REGISTER_SP]);
}

static void visit_thread(struct thread *thread, step_visitor *visit)
{
	uint64_t *now = own_stack.registers;
	struct stack_segment *copy = own_stack.stack.segments;
	struct code_place place;
	uint64_t pcs[MAX_FRAMES];

	processor_read_registers(thread->id, now);
	if (!own_code.locate(NULL, now[REGISTER_PC], &place))
		add_module_at(thread->id, now[REGISTER_PC]);
	follow_step(thread, now);
	memcpy(thread->last, now, sizeof(thread->last));

	own_stack.stack = (struct stack_copy){ 0 };
	copy_stack_of(thread->id, 0, now[REGISTER_SP]);
	copy->size = MIN(copy->size, main_stack_top - copy->start);

	pcs[0] = now[REGISTER_PC];
	for (size_t i = 0; i < thread->depth; i++)
		pcs[thread->depth - i] = thread->callers[i].pc;
	visit(pcs, thread->depth + 1);
}

static bool is_in_vdso(uint64_t pc)
{
	struct code_place place;

	return own_code.locate(NULL, pc, &place) && equals(image_path(place.image), "[vdso]");
}

/* The vDSO reads the clock again if a tick came between, as one always does if steps are slow. */
static void leave_endless_retries(struct thread *thread, step_visitor *visit)
{
	thread->steps_in_vdso =
		is_in_vdso(thread->last[REGISTER_PC]) ? thread->steps_in_vdso + 1 : 0;
	if (thread->steps_in_vdso < MAX_STEPS_IN_VDSO)
		return;
	while (is_in_vdso(thread->callers[--thread->depth].pc))
		continue;
	processor_run_to(thread->id, thread->callers[thread->depth].pc + 1);
	memset(thread->last, 0, sizeof(thread->last));
	visit_thread(thread, visit);
}

static struct thread *thread_with(struct thread threads[MAX_THREADS], pid_t id)
{
	size_t i = 0;

	while (threads[i].id && threads[i].id != id)
		assert_true(++i < MAX_THREADS);
	threads[i].id = id;
	return &threads[i];
}

static pid_t start_traced(char *const command[])
{
	pid_t pid = fork();

	if (pid == 0) {
		setpgid(0, 0);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execve(command[0], command, (char *[]){ NULL });
		_exit(127);
	}
	assert_int_equal(waitpid(pid, NULL, 0), pid);
	assert_int_equal(
		ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL), 0);
	return pid;
}

static uint64_t entry_point_of(pid_t pid)
{
	char path[64];
	Elf64_auxv_t item = { 0 };

	snprintf(path, sizeof(path), "/proc/%d/auxv", pid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	while (item.a_type != AT_ENTRY)
		assert_int_equal(read(fd, &item, sizeof(item)), sizeof(item));
	return item.a_un.a_val;
}

/* Waking another CPU twice for each step would take several times as long. */
static void stay_on_one_cpu(cpu_set_t *before)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_getaffinity(0, sizeof(*before), before);
	sched_setaffinity(0, sizeof(one), &one);
}

void step_through(char *const command[], enum stepping stepping, step_visitor *visit)
{
	struct thread threads[MAX_THREADS] = { 0 };
	cpu_set_t cpus;
	int status;

	forget_modules();
	erases_tables = stepping == STEP_WITHOUT_TABLES;
	stay_on_one_cpu(&cpus);

	pid_t pid = start_traced(command), id;
	processor_read_registers(pid, own_stack.registers);
	main_stack_top = own_stack.registers[REGISTER_SP];
	if (stepping == STEP_AFTER_LOADING)
		processor_run_to(pid, entry_point_of(pid));
	visit_thread(thread_with(threads, pid), visit);
	ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
	while ((id = waitpid(-pid, &status, __WALL)) != pid || WIFSTOPPED(status)) {
		assert_true(id > 0);
		if (!WIFSTOPPED(status))
			continue;

		struct thread *thread = thread_with(threads, id);
		long signal = WSTOPSIG(status);
		/* These come from tracing itself, or are ignored. */
		if (signal == SIGTRAP || signal == SIGSTOP || signal == SIGCHLD)
			signal = 0;
		visit_thread(thread, visit);
		if (!signal)
			leave_endless_retries(thread, visit);
		thread->is_entering_handler = signal != 0;
		processor_step(id, thread->last, signal);
	}
	sched_setaffinity(0, sizeof(cpus), &cpus);
	assert_int_equal(status, 0);
}
