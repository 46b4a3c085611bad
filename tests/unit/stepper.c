#include "stepper.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "native/x86_64/decode.h"
#include "unit.h"

#define MAX_THREADS 8
#define OPCODE_INT3 0xccL

struct caller {
	uint64_t pc;
	uint64_t slot; /* the frame is gone once the stack pointer is above this */
};

struct thread {
	pid_t id;
	struct user_regs_struct last; /* zeroed before the first step */
	bool is_entering_handler;
	struct caller callers[MAX_FRAMES];
	size_t depth;
};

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
	assert_true(image_address_of_code(image, offset, PAGE_BYTES, &address) &&
		    module_count < MAX_MODULES);
	modules[module_count++] = (struct own_module){ .path = image_path(image),
						       .start = start,
						       .end = end,
						       .bias = start - address,
						       .image = image,
						       .cfi = cfi_new(image) };
}

static void add_caller(struct thread *thread, uint64_t pc, uint64_t slot)
{
	assert_true(thread->depth < MAX_FRAMES - 1);
	thread->callers[thread->depth++] = (struct caller){ pc, slot };
}

static void drop_callers_below(struct thread *thread, uint64_t sp)
{
	while (thread->depth && thread->callers[thread->depth - 1].slot < sp)
		thread->depth--;
}

/* Accounts for the instruction that took the thread from `thread->last` to `now`. */
static void follow_step(struct thread *thread, const struct user_regs_struct *now)
{
	const struct user_regs_struct *last = &thread->last;
	struct instruction done;
	struct code_place place;
	uint64_t trampoline;

	if (thread->is_entering_handler) {
		assert_int_equal(read_memory(thread->id, now->rsp, &trampoline, WORD_BYTES),
				 WORD_BYTES);
		add_caller(thread, last->rip, now->rsp + WORD_BYTES);
		add_caller(thread, trampoline, now->rsp);
		return;
	}
	if (!last->rip || last->rip == now->rip)
		return;
	assert_true(own_code.locate(NULL, last->rip, &place));
	assert_true(
		x86_64_decode(&(struct code_reader){ .image = place.image }, place.address, &done));

	ZydisMnemonic mnemonic = done.info.mnemonic;
	if (mnemonic == ZYDIS_MNEMONIC_CALL)
		add_caller(thread, last->rip + done.info.length - 1, now->rsp);
	else if (mnemonic == ZYDIS_MNEMONIC_RET ||
		 (mnemonic == ZYDIS_MNEMONIC_SYSCALL && last->rax == SYS_rt_sigreturn))
		thread->depth--;
	else if (mnemonic == ZYDIS_MNEMONIC_JMP && !done.info.raw.imm[0].is_relative)
		drop_callers_below(thread, now->rsp); /* as after longjmp */
}

static void visit_thread(struct thread *thread, step_visitor *visit)
{
	struct user_regs_struct now;
	struct code_place place;
	uint64_t pcs[MAX_FRAMES];

	assert_int_equal(ptrace(PTRACE_GETREGS, thread->id, NULL, &now), 0);
	if (!own_code.locate(NULL, now.rip, &place))
		add_module_at(thread->id, now.rip);
	follow_step(thread, &now);
	thread->last = now;

	const uint64_t registers[REGISTER_COUNT] = {
		now.rax, now.rdx, now.rcx, now.rbx, now.rsi, now.rdi, now.rbp, now.rsp, now.r8,
		now.r9,  now.r10, now.r11, now.r12, now.r13, now.r14, now.r15, now.rip,
	};
	memcpy(own_stack.registers, registers, sizeof(registers));
	own_stack.stack = (struct stack_copy){ 0 };
	copy_stack_of(thread->id, 0, now.rsp);

	pcs[0] = now.rip;
	for (size_t i = 0; i < thread->depth; i++)
		pcs[thread->depth - i] = thread->callers[i].pc;
	visit(pcs, thread->depth + 1);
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

static void run_to(pid_t pid, uint64_t address)
{
	long original = ptrace(PTRACE_PEEKTEXT, pid, address, NULL);

	assert_int_equal(ptrace(PTRACE_POKETEXT, pid, address, OPCODE_INT3), 0);
	ptrace(PTRACE_CONT, pid, NULL, NULL);
	assert_int_equal(waitpid(pid, NULL, 0), pid);
	assert_int_equal(ptrace(PTRACE_POKETEXT, pid, address, original), 0);
	ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.rip), address);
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
	stay_on_one_cpu(&cpus);

	pid_t pid = start_traced(command), id;
	if (stepping == STEP_AFTER_LOADING)
		run_to(pid, entry_point_of(pid));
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
		thread->is_entering_handler = signal != 0;
		ptrace(PTRACE_SINGLESTEP, id, NULL, signal);
	}
	sched_setaffinity(0, sizeof(cpus), &cpus);
	assert_int_equal(status, 0);
}
