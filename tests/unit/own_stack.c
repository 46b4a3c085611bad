#include "own_stack.h"

#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "native/unwind/machine_code.h"
#include "processor.h"
#include "unit.h"

#define MAX_ATTEMPTS 10

struct own_module modules[MAX_MODULES];
size_t module_count;
uint8_t *generated_code;
struct own_stack own_stack;
native_frames frames;
void *true_return_address;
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
	const Elf64_Ehdr *vdso = (void *)getauxval(AT_SYSINFO_EHDR);

	(void)size, (void)context;
	if (module_count == MAX_MODULES)
		return 0;
	if (info->dlpi_addr == (uint64_t)vdso)
		assert_ok(image_from_memory(
			vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize, path,
			&module->image));
	else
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
	processor_read_context(context, own_stack.registers);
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
	own_stack.cfa = (uint64_t)__builtin_dwarf_cfa();
	getcontext(&context);
	take_registers(&context);
}

enum cause unwind(size_t max_frames)
{
	enum cause cause = CAUSE_STACK_DROPPED;

	/* Under emulation a walk can run out of time. The rules that it has decoded are kept. */
	for (int i = 0; i < MAX_ATTEMPTS && cause == CAUSE_STACK_DROPPED; i++)
		cause = unwind_stack(own_stack.registers, &own_stack.stack, &own_code, max_frames,
				     &frames);
	return cause;
}

/* backtrace() gives return addresses as they are. */
void assert_callers_match(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct native_frame *frame = &frames.items[i + 1];
		bool is_exact = frame->is_signal_frame || frame[-1].is_signal_frame;

		assert_int_equal(frame->pc + !is_exact, own_stack.expected[i]);
	}
}

void assert_whole(void)
{
	assert_int_equal(unwind(MAX_FRAMES), CAUSE_NONE);
	assert_int_equal(frames.count, own_stack.expected_count + 1);
	assert_callers_match(own_stack.expected_count);
}

void overwrite(uint64_t address, uint64_t value)
{
	memcpy(own_stack.bytes[0] + (address - own_stack.stack.segments[0].start), &value,
	       sizeof(value));
}

NOT_INLINED void call_generated(const void *bytes, size_t size, void (*callee)(void))
{
	/* QEMU 7.2 can go on running code that has been overwritten, so each has a new place. */
	static size_t used;
	char *code = (char *)generated_code + used;

	used += roundup(size, 16);
	assert_true(used <= PAGE_BYTES);
	memcpy(code, bytes, size);
	__builtin___clear_cache(code, code + size);
	true_return_address = __builtin_return_address(0);
	((void (*)(void (*)(void)))code)(callee);
	__asm__ volatile("");
}

void assert_walks_through_generated_code(size_t position)
{
	assert_int_equal(unwind(MAX_FRAMES), CAUSE_NONE);
	assert_null(frames.items[position].place.image);
	assert_int_equal(frames.items[position + 2].pc + 1, true_return_address);
}

enum cause unwind_without_live_code(void)
{
	const struct code_map files_only = { .locate = own_code.locate };

	return unwind_stack(own_stack.registers, &own_stack.stack, &files_only, MAX_FRAMES,
			    &frames);
}

enum cause unwind_by_frame_pointers(void)
{
	uint64_t addresses[MAX_FRAMES] = { own_stack.registers[REGISTER_PC] };
	uint64_t fp = own_stack.registers[REGISTER_FP];
	size_t count = 1;

	while (count < MAX_FRAMES &&
	       !stack_copy_read(&own_stack.stack, fp + 8, &addresses[count]) &&
	       !stack_copy_read(&own_stack.stack, fp, &fp)) {
		addresses[count] = strip_signature(addresses[count]);
		count++;
	}
	return unwind_from_addresses(own_stack.registers, addresses, count, &own_code, &frames);
}

int open_modules(void **state)
{
	(void)state;
	generated_code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	dl_iterate_phdr(add_module, NULL);
	return generated_code == MAP_FAILED;
}

void erase_tables(struct own_module *module)
{
	size_t size;
	const char *file = elf_rawfile(image_elf(module->image), &size);
	AUTO_FREE char *bytes = memcpy(malloc(size), file, size);
	struct image *bare;
	GElf_Shdr header;

	if (image_section(module->image, ".eh_frame", &header))
		memset(bytes + header.sh_offset, 0, header.sh_size);
	assert_ok(image_from_memory(bytes, size, module->path, &bare));
	cfi_free(module->cfi);
	image_free(module->image);
	module->image = bare;
	module->path = image_path(bare);
	module->cfi = cfi_new(bare);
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
