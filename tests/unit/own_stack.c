#include "own_stack.h"

#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "native/unwind/machine_code.h"
#include "unit.h"

struct own_module modules[MAX_MODULES];
size_t module_count;
uint8_t *generated_code;
struct own_stack own_stack;
native_frames frames;
static pid_t stack_owner;

static bool locate(void *context, uint64_t pc, struct code_place *place)
{
	(void)context;
	for (struct own_module *module = modules; module < modules + module_count; module++) {
		if (pc >= module->start && pc < module->end) {
			*place = (struct code_place){ module, module->image, module->cfi,
						      pc - module->bias };
			return true;
		}
	}
	*place = (struct code_place){ 0 };
	return pc - (uint64_t)generated_code < PAGE_BYTES;
}

static const struct live_rule *find_live_rule(void *context, uint64_t pc, bool is_return)
{
	static struct live_rule rule;
	struct memory memory = memory_of(stack_owner);

	(void)context;
	machine_code_trace_live(&memory, pc, is_return, &rule);
	return &rule;
}

const struct code_map own_code = { .locate = locate, .find_live_rule = find_live_rule };

static int add_module(struct dl_phdr_info *info, size_t size, void *context)
{
	const char *path = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
	struct own_module *module = &modules[module_count];

	(void)size, (void)context;
	if (info->dlpi_addr == getauxval(AT_SYSINFO_EHDR) || module_count == MAX_MODULES)
		return 0;
	assert_ok(image_open(open(path, O_RDONLY | O_CLOEXEC), path, &module->image));
	module->cfi = cfi_new(module->image);
	module->path = path;
	module->bias = info->dlpi_addr;
	for (const Elf64_Phdr *segment = info->dlpi_phdr;
	     segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
			module->start = module->bias + segment->p_vaddr;
			module->end = module->start + segment->p_memsz;
		}
	}
	module_count++;
	return 0;
}

/* Through the kernel, which stops at the end of the mapping and which ASan does not watch. */
size_t read_memory(pid_t id, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size };
	struct iovec remote = { (void *)address, size };
	long copied = syscall(SYS_process_vm_readv, id, &local, 1, &remote, 1, 0);

	return MAX(copied, 0);
}

void copy_stack_of(pid_t id, size_t segment, uint64_t sp)
{
	uint8_t *bytes = own_stack.bytes[segment];
	uint64_t start = sp - RED_ZONE_BYTES;

	stack_owner = id;
	own_stack.stack.segments[segment] = (struct stack_segment){
		.start = start, .size = read_memory(id, start, bytes, COPY_BYTES), .bytes = bytes
	};
}

void copy_stack(size_t segment, uint64_t sp)
{
	copy_stack_of(getpid(), segment, sp);
}

void take_registers(const ucontext_t *context)
{
	static const int slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		own_stack.registers[i] = context->uc_mcontext.gregs[slots[i]];
	own_stack.stack = (struct stack_copy){ 0 };
	copy_stack(0, own_stack.registers[REGISTER_SP]);
}

NOT_INLINED void take_snapshot(void)
{
	static ucontext_t context;
	void *found[MAX_FRAMES];
	size_t count = backtrace(found, MAX_FRAMES);
	size_t first = 0;

	while (first < count && found[first] != __builtin_return_address(0))
		first++;
	own_stack.expected_count = count - first;
	memcpy(own_stack.expected, found + first, (count - first) * sizeof(*found));
	own_stack.local = (uint64_t)__builtin_frame_address(0);
	getcontext(&context);
	take_registers(&context);
}

enum cause unwind(size_t max_frames)
{
	return unwind_stack(own_stack.registers, &own_stack.stack, &own_code, max_frames, &frames);
}

int open_modules(void **state)
{
	(void)state;
	generated_code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	dl_iterate_phdr(add_module, NULL);
	return generated_code == MAP_FAILED;
}

void forget_modules(void)
{
	for (size_t i = 0; i < module_count; i++) {
		cfi_free(modules[i].cfi);
		image_free(modules[i].image);
	}
	module_count = 0;
}

int close_modules(void **state)
{
	(void)state;
	forget_modules();
	vector_free(&frames);
	return munmap(generated_code, PAGE_BYTES);
}
