"""Native stacks on arm64 are whole and true. The programs are built here, and run in emulation."""
import shlex
import shutil
import subprocess

import pytest

from harness import pprof
from harness.arm64 import root_of
from harness.guests import ARM64_GUESTS
from harness.pprof import in_library, of_kind
from harness.tools import PROGRAMS, STACKTAP, conda_prefix
from test_generated_code import KEEP, assert_chain, depths_of_first_step
from test_go import ROOTS, SCENES, assert_crosses, assert_grows, on_each_release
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
BARE = " ".join(NO_TABLES)
OVERLOAD = "[truncated: overload]"
LANDING_PADS = "-Wl,-z,force-bti"
PT_GNU_PROPERTY = (0x6474e553).to_bytes(4, "little")


@pytest.fixture
def build(compiled, tmp_path_factory):
    """build("x.c", *words): the words are flags, or "clang", "musl", "lld" or "mold"."""
    def run(source, *words):
        flags = [word for word in words if word.startswith("-")]
        after = []
        for linker in {"lld", "mold"} & set(words):
            folder = tmp_path_factory.mktemp(linker)
            (folder / "ld").symlink_to(f"/usr/bin/ld.{linker}")
            flags.append(f"-B{folder}")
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
                                  "test_go_switches", "test_rule_cache", "arm64/test_effects",
                                  "arm64/test_marks"])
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


@pytest.mark.parametrize("words", ["", "-fuse-ld=gold", "lld", "mold",
                                   f"{SIGNED} -no-pie {LANDING_PADS}"])
def test_every_step_of_lazy_binding(guest, build, words):
    program = build("control_flow.c", "-Wl,-z,lazy", *words.split())
    run_in(guest, "arm64/test_unwind_steps", "loaded", 1000, 1000, program)


@pytest.mark.parametrize("words, start, addresses", [
    ("-static", "all", 15000), ("-static -DSHORT", "all", 3000), ("-DSHORT", "loaded", 3000)])
def test_every_step_of_musl(guest, build, words, start, addresses):
    program = build("libc_tour.c", "musl", "-fno-builtin", "-w", *NO_TABLES, *words.split())
    run_in(guest, "arm64/test_unwind_steps", start, addresses, 990, program)


@with_both_libraries
@pytest.mark.parametrize("tables", ["loaded", "bare"])
def test_every_step_of_glibc(guest, build, tables):
    program = build("libc_tour.c", "-fno-builtin", "-w", "-DSHORT", SIGNED, "-lm",
                    *["-static"] * (tables == "bare"))
    run_in(guest, "arm64/test_unwind_steps", tables, 3000, 990, program)


@pytest.fixture
def record(guest, tmp_path):
    """Return a profile for each command, which prints a line when it is ready. They are recorded
    together, since loading the BPF programs takes long under emulation."""
    def run(*commands, options="", seconds=20):
        starts = "".join(f"""mkfifo /run/ready; {shlex.join(map(str, command))} >/run/ready &
            read line </run/ready; rm /run/ready; renice -n 19 -p $! >/dev/null
            pids="$pids $!"; targets="$targets -p $!"
            """ for command in commands)
        result = guest.run("sh", "-c", f"""{starts} echo $pids
            nice -n -20 "$0" record $targets -d {seconds} -r 199 --frames all {options} -o out.pb.gz
            status=$?; kill -KILL $pids; exit $status""", guest.stacktap, cwd=tmp_path, timeout=900)
        assert result.returncode == 0, result.stderr
        profile = pprof.read(tmp_path / "out.pb.gz")
        # An emulated processor can run out of time in the first walks through a file.
        kept = profile.where(lambda sample: not sample.has(UNREADABLE) and not sample.has(OVERLOAD))
        assert kept.total() >= 0.95 * profile.total(), result.stderr
        return [kept.labelled(pid=int(pid)) for pid in result.stdout.split()]
    return run


@pytest.fixture
def record_shapes(record, build):
    """Each case begins with a shape, and the words of its build."""
    return lambda *cases, **options: record(
        *((build("unwind_shapes.c", *words.split()), shape) for shape, words, *_ in cases),
        **options)


@in_every_guest
def test_signed_return_addresses_the_vdso_and_a_context(record_shapes):
    in_libc, in_vdso, in_handler, in_context = record_shapes(*(
        (shape, "-mbranch-protection=pac-ret+leaf+b-key")
        for shape in ("in_libc", "in_vdso", "on_signal_stack", "in_context")))
    assert_whole_through(in_libc, "in_libc")
    assert in_libc.having("in_libc", "compare").total() > 0
    assert_whole_through(in_vdso, "in_vdso")
    in_vdso.having(in_library("[vdso]")).assert_share(1, is_whole, at_least=20)
    assert_whole_through(in_handler.having("handler", "leaf"), "on_signal_stack", "interrupted")
    in_context.having("leaf").assert_share(
        1, lambda sample: is_whole(sample) and sample.names()[1:3] == ["plain", "leaf"])


SHAPES = {
    "builds": [("plain", BARE, "leaf"), ("plain", "-static", "leaf"),
               ("plain", "musl -static", "leaf"), ("in_libc", "musl", ""),
               ("in_handler", "musl", "interrupted"), ("on_signal_stack", "musl", "interrupted")],
    "stubs": [("in_plt", f"{words} -Wl,-z,lazy", "getppid@plt") for words in (
        "", "-fuse-ld=gold", "lld", "mold", f"{SIGNED} -no-pie {LANDING_PADS}")],
    "frames": [("ends_in_call", BARE, "forever leaf"), ("realigned", "", "leaf"),
               ("untouched_buffer", BARE, "leaf"), ("unrolled", "", ""),
               ("scalable", "-march=armv8.2-a+sve -fno-omit-frame-pointer", "leaf")],
    "generated": [(f"generated_{kind}", "", "") for kind in ("with_frame", "stub", "leaf")],
}


@pytest.mark.parametrize("group", SHAPES)
def test_shapes(record_shapes, group):
    for (shape, _, frames), profile in zip(SHAPES[group], record_shapes(*SHAPES[group])):
        assert_whole_through(profile, shape, *frames.split())


def test_both_sides_of_a_clone(record_shapes):
    cases = [("in_new_threads", ""), ("in_new_threads", "musl"), ("in_vfork", "")]
    for (shape, _), profile in zip(cases, record_shapes(*cases, seconds=25)):
        profile.having(of_kind("native")).assert_share(0.98, is_whole)
        profile.having("kernel_clone").assert_share(
            1, lambda sample: has_run(sample, [*CALLERS, shape]), at_least=10)


def test_a_smashed_stack_ends_in_a_marker(record_shapes):
    [profile] = record_shapes(("smashed", ""), seconds=4)
    profile.having("leaf").assert_share(
        1, lambda sample: sample.names()[:3] == ["[truncated: bad frame]", "smashed", "leaf"])


@with_both_libraries
def test_frame_pointer_mode_finds_the_caller_of_a_leaf(record_shapes):
    [profile] = record_shapes(("plain", " ".join((*FRAME_POINTERS, SIGNED))),
                              options="--unwind fp", seconds=4)
    assert_whole_through(profile, "plain", "leaf")


@pytest.mark.parametrize("compiler", [[GCC], ["clang", "--target=aarch64-linux-gnu"]],
                         ids=["gcc", "clang"])
def test_registered_code(guest, build, tmp_path, compiler):
    subprocess.run([*compiler, "-O2", "-g", "-fomit-frame-pointer", "-c", "-DNAME=first", "-o",
                    tmp_path / "first.o", PROGRAMS / "generated/payload.c"], check=True)
    result = guest.run(guest.stacktap, "record", "-r", 29, "-o", "out.pb.gz", "--",
                       build("generated/registering.c"), 4000, 1, "sound", "first.o", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    pprof.read(tmp_path / "out.pb.gz").having("work").assert_share(
        0.7, lambda sample: is_whole(sample)
        and has_run(sample, ["main", "turn_0", "first", "repeat", "work"]), at_least=20)


@on_each_release
def test_go(record, go_build, go):
    program = go_build("unwind_go.go", go=go, GOARCH="arm64")
    compute, clock, allocate, grow = record(
        *((program, work) for work in ("compute", "clock", "allocate", "grow")), seconds=30)
    for name, profile in (("main.compute", compute), ("main.clock", clock)):
        profile.having(name).assert_share(
            0.95, lambda sample: is_whole(sample) and sample.names()[0].startswith("runtime.goexit")
            and has_run(sample, ["main.outer", "main.middle", name]))
    clock.having(in_library("[vdso]")).assert_share(0.9, is_whole, at_least=20)
    allocate.assert_share(0.98, lambda sample: sample.names()[0] in ROOTS)
    allocate.having("runtime.systemstack").assert_share(0.9, is_whole, at_least=10)
    assert_grows(grow)


@on_each_release
def test_calls_between_go_and_c(record, go_build, go):
    program = go_build("unwind_cgo.go", go=go, GOARCH="arm64", CGO_ENABLED="1", CC=GCC)
    profiles = record(*((program, scene) for scene in SCENES), seconds=30)
    for scene, profile in zip(SCENES, profiles):
        assert_crosses(profile, scene, whole_share=0.95)


@pytest.fixture
def record_runtime(guest, tmp_path):
    """Give the samples in the chain of a runtime that has written a perf map by its end.

    It gets a /tmp of its own for that, with the test's files. A descriptor keeps it mounted.
    """
    script = """mount --bind "$0/etc" /etc; mount --bind "$0/usr" /usr
        mount -t tmpfs tmp /tmp; cp ./[cC]hain.* /tmp; cd /tmp; exec "$@" """

    def run(*command):
        words = ["unshare", "--mount", "sh", "-c", script, root_of("arm64-runtimes"), *command]
        result = guest.run("unshare", "--mount", "sh", PROGRAMS / "machine/recording.sh",
                           guest.stacktap, "", f"""
            mkfifo /run/ready; {shlex.join(map(str, words))} >/run/ready & target=$!
            read -r line </run/ready; rm /run/ready; renice -n 19 -p $target
            exec 3</proc/$target/ns/mnt
            start -p $target -r 29 --frames all
            run_for $target 1500; kill $target; wait $recorder""", cwd=tmp_path, timeout=900)
        assert result.returncode == 0, result.stderr
        print(result.stderr)
        return pprof.read(tmp_path / "recorded.pb.gz").where(
            lambda sample: bool(depths_of_first_step(sample)) and not sample.has(OVERLOAD))
    return run


def test_node(record_runtime, tmp_path):
    shutil.copy(PROGRAMS / "generated/chain.js", tmp_path)
    assert_chain(record_runtime("node", "--perf-basic-prof", "--no-turbo-inlining", "chain.js"),
                 0.95)


@pytest.mark.parametrize("flags", [(KEEP,), (), ("-XX:TieredStopAtLevel=1",)],
                         ids=["kept", "omitted", "omitted-C1"])
def test_java(record_runtime, spawn, tmp_path, flags):
    """C1 gives the endless main no exit."""
    spawn(conda_prefix("jdk") / "bin/javac", "--release", 17, "-d", tmp_path,
          PROGRAMS / "generated/Chain.java").finish()
    assert_chain(record_runtime(
        "/usr/lib/jvm/java-17-openjdk-arm64/bin/java", "-Xbatch", "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit", "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=dontinline,Chain::*", *flags, "Chain"), 0.95)
