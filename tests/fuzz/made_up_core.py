"""A core of a few pages, laid out as the kernel's, of a process that ran one small program."""
import platform
import struct

PAGE = 4096
CODE, STACK, VDSO = 0x400000, 0x7f0000, 0x800000
PID, SIGSEGV = 700, 11
NT_PRSTATUS, NT_PRPSINFO, NT_AUXV, NT_SIGINFO, NT_FILE = 1, 3, 6, 0x53494749, 0x46494c45
AT_PHDR, AT_PLATFORM, AT_RANDOM, AT_EXECFN, AT_SYSINFO_EHDR = 3, 15, 25, 31, 33
PT_LOAD, PT_NOTE, READ_EXECUTE, READ_WRITE = 1, 4, 5, 6
# The ELF machine, the count of registers, and which are the program counter and the stack pointer.
MACHINE, REGISTER_COUNT, PC, SP = {"x86_64": (62, 27, 16, 19),
                                   "aarch64": (183, 34, 32, 31)}[platform.machine()]


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def note(kind, contents):
    return struct.pack("<III8s", 5, len(contents), kind, b"CORE") + contents + \
        bytes(-len(contents) % 4)


def thread(tid, pc):
    registers = [0] * REGISTER_COUNT
    registers[PC], registers[SP] = pc, STACK + 64
    return note(NT_PRSTATUS, struct.pack("<12xH18xI76x", SIGSEGV, tid) + words(*registers, 0))


def stack(pc):
    """Return its page, and the auxiliary vector that is in it."""
    strings = STACK + PAGE - 64
    vector = words(AT_PHDR, CODE + 64, AT_RANDOM, strings, AT_PLATFORM, strings + 16, AT_EXECFN,
                   strings + 48, AT_SYSINFO_EHDR, VDSO, 0, 0)
    start = words(1, strings + 24, 0, strings + 32, 0) + vector + \
        struct.pack("16x8s8s16s16s", b"linux", b"program", b"PWD=/tmp", b"/tmp/program")
    return (words(pc) * 32).ljust(PAGE - len(start), b"\0") + start, vector


def core(program, entry, lists_code=True, lists_files=True):
    """`program` is mapped whole, as /tmp/program. gdb lists no segment for a file's code."""
    top, vector = stack(CODE + entry + 1)
    size = len(program) + -len(program) % PAGE
    notes = thread(PID + 1, CODE + entry) + \
        note(NT_PRPSINFO, struct.pack("<24xI12x16s80s", PID, b"program", b"program")) + \
        note(NT_SIGINFO, struct.pack("<i4xi4xQ104x", SIGSEGV, 1, 16)) + note(NT_AUXV, vector) + \
        note(NT_FILE, words(1, PAGE, CODE, CODE + size, 0) + b"/tmp/program\0") * lists_files + \
        thread(PID, VDSO + entry)
    head = program[:PAGE].ljust(PAGE, b"\0")
    segments = [(PT_NOTE, 0, 0, notes, 0), (PT_LOAD, READ_WRITE, STACK, top, PAGE),
                (PT_LOAD, READ_EXECUTE, VDSO, head, PAGE)]
    segments += [(PT_LOAD, READ_EXECUTE, CODE, head, size)] * lists_code
    headers = struct.pack("<16sHHI8xQ12xHHH6x", b"\x7fELF\2\1\1", 4, MACHINE, 1, 64, 64, 56,
                          len(segments))
    start, contents = len(headers) + 56 * len(segments), b""
    for kind, rights, address, stored, length in segments:
        headers += struct.pack("<II", kind, rights) + \
            words(start + len(contents), address, 0, len(stored), length, 4)
        contents += stored
    return headers + contents
