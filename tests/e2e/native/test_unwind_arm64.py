"""Native stacks on arm64 are whole and true. The programs are built here, and run in emulation."""
import subprocess

import pytest

from harness import pprof
from harness.arm64 import conda_interpreter, root_of
from harness.guests import ARM64_GUESTS
from harness.pprof import in_library
from harness.tools import DEBIAN_PYTHON, ROOT, STACKTAP
from test_unwind import (CALLERS, FRAME_POINTERS, NO_TABLES, UNREADABLE, assert_whole_through,
                         has_run, is_whole)

pytestmark = [pytest.mark.vm_only, pytest.mark.guests("arm64")]
# Their addresses have different widths, and so have their signatures.
in_every_guest = pytest.mark.guests(*ARM64_GUESTS)
with_both_libraries = pytest.mark.guests("arm64", "arm64-16k")

UNIT_TESTS = STACKTAP.parent / "arm64/unit-plain"
LIBRARIES = "usr/lib/aarch64-linux-gnu"
GCC = "aarch64-linux-gnu-gcc"
SIGNED = "-mbranch-protection=standard"
LANDING_PADS = "-Wl,-z,force-bti"
PT_GNU_PROPERTY = (0x6474e553).to_bytes(4, "little")


@pytest.fixture
def build(compiled, tmp_path):
    """build("x.c", *words): the words are flags, or "clang", "musl", "lld" or "mold"."""
    def run(source, *words):
        flags = [word for word in words if word.startswith("-")]
        after = []
        for linker in {"lld", "mold"} & set(words):
            (tmp_path / "ld").symlink_to(f"/usr/bin/ld.{linker}")
            flags.append(f"-B{tmp_path}")
        if "musl" in words:
            root = root_of("arm64-musl")
            folder = root / "usr/lib/aarch64-linux-musl"
            flags += ["-nostdinc", f"-isystem{root}/usr/include/aarch64-linux-musl", "-nostdlib",
                      f"-L{folder}", f"-Wl,--dynamic-linker={folder}/libc.so"]
            after = [*(folder / name for name in ("Scrt1.o", "crti.o", "crtn.o")),
                     "-Wl,--start-group", "-lc", "-lgcc", "-Wl,--end-group"]
        if "clang" in words:
            flags.append("--target=aarch64-linux-gnu")
        program = compiled(source, *flags, *after, compiler="clang" if "clang" in words else GCC)
        if LANDING_PADS in words:
            # Debian 12's start files have no landing pads, so the kernel must not demand any.
            program.write_bytes(program.read_bytes().replace(PT_GNU_PROPERTY, bytes(4), 1))
        return program
    return run


def assert_passes(result):
    print(result.stdout, result.stderr)
    assert result.returncode == 0 and "PASSED" in result.stderr


def run_emulated(test, *arguments):
    assert_passes(subprocess.run(
        ["qemu-aarch64", "-L", root_of("arm64"), UNIT_TESTS / test, *map(str, arguments)],
        capture_output=True, text=True))


def run_in(guest, test, *arguments):
    """Only one root has cmocka."""
    assert_passes(guest.run("env", f"LD_PRELOAD={root_of('arm64') / LIBRARIES}/libcmocka.so.0",
                            UNIT_TESTS / test, *arguments, timeout=1200))


@pytest.mark.parametrize("test", ["test_cfi", "test_dwarf_expression", "test_go_frames",
                                  "test_rule_cache", "arm64/test_effects"])
def test_units(test):
    run_emulated(test)


@with_both_libraries
@pytest.mark.parametrize("test", ["test_unwind", "arm64/test_frames"])
def test_units_that_need_a_kernel(guest, test):
    run_in(guest, test)


@pytest.mark.parametrize("root", ["arm64", "arm64-13"])
@pytest.mark.parametrize("file, missing_per_mille", [
    (f"{LIBRARIES}/libc.so.6", 10), ("usr/bin/python3", 10),
    # Only an exception leads to a landing pad.
    (f"{LIBRARIES}/libstdc++.so.6", 60)])
def test_inferred_rules_are_those_of_the_compiler(root, file, missing_per_mille):
    run_emulated("arm64/test_inference", 5, missing_per_mille, root_of(root) / file)


@pytest.mark.parametrize("words", [
    "-O0", "-Os", "-fstack-clash-protection -fno-omit-frame-pointer", f"{SIGNED} -fno-pie -no-pie",
    "-mbranch-protection=pac-ret+b-key+leaf -march=armv8.3-a",
    "clang", "clang -O0", "clang -fno-omit-frame-pointer"])
@pytest.mark.parametrize("tables", ["all", "bare"])
def test_every_step_of_hidden_exits(guest, build, tables, words):
    program = build("control_flow.c", "musl", "-static", *words.split())
    run_in(guest, "arm64/test_unwind_steps", tables, 400, 985, program)


@pytest.mark.parametrize("words", ["", "-fuse-ld=gold", "lld", "mold", f"{SIGNED} -no-pie {LANDING_PADS}"])
def test_every_step_of_lazy_binding(guest, build, words):
    program = build("control_flow.c", "-Wl,-z,lazy", *words.split())
    run_in(guest, "arm64/test_unwind_steps", "loaded", 1000, 1000, program)


@pytest.mark.parametrize("words, addresses", [("-static", 15000), ("-DSHORT", 4000)])
def test_every_step_of_musl(guest, build, words, addresses):
    program = build("libc_tour.c", "musl", "-fno-builtin", "-w", *NO_TABLES, words)
    run_in(guest, "arm64/test_unwind_steps", "all", addresses, 990, program)


@with_both_libraries
@pytest.mark.parametrize("tables", ["all", "bare"])
def test_every_step_of_glibc(guest, build, tables):
    program = build("libc_tour.c", "-fno-builtin", "-w", "-DSHORT", SIGNED, "-lm")
    run_in(guest, "arm64/test_unwind_steps", tables, 8000, 990, program)


@pytest.fixture
def record(guest, tmp_path):
    """Record a program that prints a line when it is ready."""
    def run(*command, options="", seconds=3):
        result = guest.run("sh", "-c", f"""mkfifo /run/ready; "$@" >/run/ready &
            read line </run/ready; rm /run/ready
            "$0" record -p $! -d {seconds} -r 199 --frames all {options} -o out.pb.gz
            status=$?; kill $!; exit $status""", guest.stacktap, *command, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return pprof.read(tmp_path / "out.pb.gz").where(lambda sample: not sample.has(UNREADABLE))
    return run


@pytest.fixture
def record_shape(record, build):
    return lambda shape, words="", **options: record(
        build("unwind_shapes.c", *words.split()), shape, **options)


@in_every_guest
def test_signed_return_addresses(record_shape):
    profile = record_shape("in_libc", "-mbranch-protection=pac-ret+leaf+b-key")
    assert_whole_through(profile, "in_libc")
    assert profile.having("in_libc", "compare").total() > 0


@pytest.mark.parametrize("shape, words, frames", [
    ("plain", " ".join(NO_TABLES), "leaf"), ("plain", "-static", "leaf"),
    ("plain", "musl -static", "leaf"), ("in_libc", "musl", ""),
    ("in_plt", "-Wl,-z,lazy", "getppid@plt"), ("in_plt", "lld -Wl,-z,lazy", "getppid@plt"),
    ("in_plt", "mold -Wl,-z,lazy", "getppid@plt"),
    ("in_plt", f"{SIGNED} -no-pie -Wl,-z,lazy {LANDING_PADS}", "getppid@plt"),
    ("ends_in_call", " ".join(NO_TABLES), "forever leaf"), ("realigned", "", "leaf"),
    ("untouched_buffer", " ".join(NO_TABLES), "leaf"), ("unrolled", "", ""),
    ("scalable", "-march=armv8.2-a+sve -fno-omit-frame-pointer", "leaf"),
    ("generated_with_frame", "", ""), ("generated_stub", "", ""), ("generated_leaf", "", "")])
def test_a_shape(record_shape, shape, words, frames):
    assert_whole_through(record_shape(shape, words), shape, *frames.split())


@with_both_libraries
def test_the_vdso(record_shape):
    profile = record_shape("in_vdso").having(in_library("[vdso]"))
    assert_whole_through(profile, "in_vdso")
    assert not any(name.startswith("$") for sample in profile.samples for name in sample.names())


@pytest.mark.parametrize("words", [SIGNED, "musl"])
@pytest.mark.parametrize("shape", ["in_handler", "on_signal_stack"])
def test_a_signal_handler(record_shape, shape, words):
    assert_whole_through(record_shape(shape, words).having("handler", "leaf"), shape, "interrupted")


@pytest.mark.parametrize("words", ["", "musl"])
def test_both_sides_of_a_clone(record_shape, words):
    profile = record_shape("in_new_threads", words, seconds=6)
    profile.assert_share(0.99, lambda sample: is_whole(sample) or sample.has("do_exit"))
    profile.having("kernel_clone").assert_share(
        1, lambda sample: has_run(sample, [*CALLERS, "in_new_threads"]), at_least=20)


def test_vfork(record_shape):
    record_shape("in_vfork", seconds=6).having("kernel_clone").assert_share(
        1, lambda sample: is_whole(sample) and has_run(sample, [*CALLERS, "in_vfork"]), at_least=20)


@with_both_libraries
def test_a_makecontext_stack_has_a_root_of_its_own(record_shape):
    record_shape("in_context").having("leaf").assert_share(
        1, lambda sample: is_whole(sample) and sample.names()[1:3] == ["plain", "leaf"])


def test_a_smashed_stack_ends_in_a_marker(record_shape):
    record_shape("smashed").having("leaf").assert_share(
        1, lambda sample: sample.names()[:3] == ["[truncated: bad frame]", "smashed", "leaf"])


@with_both_libraries
def test_frame_pointer_mode_finds_the_caller_of_a_leaf(record_shape):
    profile = record_shape("plain", " ".join((*FRAME_POINTERS, SIGNED)), options="--unwind fp")
    assert_whole_through(profile, "plain", "leaf")


@pytest.mark.parametrize("work", ["compute", "clock"])
def test_a_goroutine(record, go_build, work):
    profile = record(go_build("unwind_go.go", GOARCH="arm64"), work).having(f"main.{work}")
    profile.assert_share(0.95, lambda sample: is_whole(sample)
                         and sample.names()[0].startswith("runtime.goexit")
                         and has_run(sample, ["main.outer", "main.middle", f"main.{work}"]))


def test_go_system_stacks(record, go_build):
    profile = record(go_build("unwind_go.go", GOARCH="arm64"), "allocate", seconds=6)
    profile.assert_share(0.98, lambda sample: sample.names()[0].startswith(
        ("runtime.goexit", "runtime.mstart", "runtime.mcall", "[truncated: other stack]")))
    profile.having(lambda frame: frame.name.startswith("runtime.systemstack")).assert_share(
        0.9, is_whole, at_least=10)


@with_both_libraries
@pytest.mark.parametrize("python", ["debian", "3.14"])
def test_the_demo(guest, tmp_path, python):
    """conda-forge's _start has no table, and Debian 13 signs return addresses."""
    result = guest.run(guest.stacktap, "record", "--frames", "all", "-r", 499, "-o", "out.pb.gz",
                       "--", DEBIAN_PYTHON if python == "debian" else conda_interpreter(python),
                       "-B", ROOT / "examples/mixed_stack.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    pprof.read(tmp_path / "out.pb.gz").having(lambda frame: frame.kind == "native").assert_share(
        0.99, is_whole)
