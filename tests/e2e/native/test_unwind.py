"""Native stacks are whole, however the program was built, or say why they are not."""
import random
import re
import subprocess
from functools import partial

import pytest

from harness.pprof import in_library
from harness.tools import PROGRAMS

FRAME_POINTERS = ("-fno-omit-frame-pointer",)
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
CALLERS = ["main", "outer", "middle"]
UNREADABLE = "[truncated: stack unreadable]"

BUILDS = {
    "no frame pointers": ("gcc",),
    "frame pointers, no tables": ("gcc", *FRAME_POINTERS, *NO_TABLES),
    "neither": ("gcc", *NO_TABLES),
    "debug_frame": ("gcc", "-g", *NO_TABLES),
    "compressed debug_frame": ("gcc", "-g", "-gz", *NO_TABLES),
    "unoptimized": ("gcc", "-O0"),
    "not PIE": ("gcc", "-no-pie"),
    "static": ("gcc", "-static"),
    "static PIE": ("gcc", "-static-pie"),
    "lld": ("gcc", "-fuse-ld=lld"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "musl": ("musl-gcc",),
    "static musl": ("musl-gcc", "-static"),
}


def record_command(stacktap, target, *command, options=(), cpu=0.25):
    pid = target(*command).pid
    profile = stacktap.record_while_running([pid], "-p", pid, "--frames", "all", *options, cpu=cpu)
    # The kernel moves pages at any time, to compact memory. A sample can meet one on its way.
    assert profile.having(UNREADABLE).total() <= 2, profile.having(UNREADABLE)
    return profile.where(lambda sample: not sample.has(UNREADABLE))


@pytest.fixture
def record(stacktap, target):
    return partial(record_command, stacktap, target)


@pytest.fixture
def record_shape(record, compiled):
    def run(shape, build="no frame pointers", flags=(), **options):
        compiler, *build_flags = BUILDS[build]
        program = compiled("unwind_shapes.c", *build_flags, *flags, compiler=compiler)
        return record(program, shape, **options)
    return run


def truncations(sample):
    return [name for name in sample.names("marker") if name.startswith("[truncated")]


def is_whole(sample):
    return not truncations(sample) and bool(sample.names("native"))


def has_run(sample, names):
    """Tell whether these frames follow each other directly: none skipped, and none invented."""
    found = sample.names()
    return any(found[start:start + len(names)] == names for start in range(len(found)))


def assert_whole_through(profile, *names):
    profile.assert_share(0.99, lambda sample: is_whole(sample) and sample.has("main", "outer"))
    inside = profile.having(names[-1])
    inside.assert_share(1, lambda sample: has_run(sample, [*CALLERS, *names]), at_least=50)


@pytest.mark.quick("no frame pointers", "debug_frame", "neither", "static musl")
@pytest.mark.parametrize("build", BUILDS)
def test_every_build_gives_the_same_stack(record_shape, build):
    assert_whole_through(record_shape("plain", build), "plain", "leaf")


@pytest.mark.quick("no frame pointers", "musl")
@pytest.mark.parametrize("build", ["no frame pointers", "frame pointers, no tables", "static",
                                   "lld", "mold", "musl", "static musl"])
def test_through_the_c_library(record_shape, build):
    profile = record_shape("in_libc", build)
    assert_whole_through(profile, "in_libc")
    profile.assert_share(0.95, lambda sample: sample.has("in_libc"))
    assert profile.having("in_libc", "compare").total() > 0


@pytest.mark.quick("no frame pointers")
@pytest.mark.parametrize("build", ["no frame pointers", "musl"])
def test_the_vdso(record_shape, build):
    profile = record_shape("in_vdso", build).having(in_library("[vdso]"))
    assert_whole_through(profile, "in_vdso")


@pytest.mark.quick("mold")
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_the_plt(record_shape, linker):
    profile = record_shape("in_plt", flags=(f"-fuse-ld={linker}", "-Wl,-z,lazy"))
    assert_whole_through(profile, "in_plt", "getppid@plt")


@pytest.mark.quick("in_handler-no frame pointers", "on_signal_stack-musl")
@pytest.mark.parametrize("build", ["no frame pointers", "static", "musl"])
@pytest.mark.parametrize("shape", ["in_handler", "on_signal_stack"])
def test_a_signal_handler(record_shape, shape, build):
    profile = record_shape(shape, build).having("handler", "leaf")
    assert_whole_through(profile, shape, "interrupted")


@pytest.mark.quick("no frame pointers")
@pytest.mark.parametrize("build", ["no frame pointers", "frame pointers, no tables", "neither"])
def test_a_call_that_ends_its_function(record_shape, build):
    profile = record_shape("ends_in_call", build, flags=("-fno-align-functions",))
    assert_whole_through(profile, "ends_in_call", "forever", "leaf")


@pytest.mark.slow
@pytest.mark.parametrize("build", ["no frame pointers", "musl"])
def test_vfork(record_shape, build):
    profile = record_shape("in_vfork", build, cpu=0.4)
    assert_whole_through(profile, "in_vfork")
    forking = profile.having("kernel_clone")
    forking.assert_share(1, lambda sample: has_run(sample, [*CALLERS, "in_vfork"]), at_least=20)


@pytest.mark.quick("no frame pointers")
@pytest.mark.parametrize("build", ["no frame pointers", "static", "musl", "static musl"])
def test_a_thread(record_shape, build):
    record_shape("in_thread", build).assert_share(
        0.99, lambda sample: is_whole(sample) and has_run(sample, ["thread_main", "forever"]))


@pytest.mark.slow
@pytest.mark.parametrize("build", ["no frame pointers", "static", "musl"])
def test_both_sides_of_a_clone(record_shape, build):
    profile = record_shape("in_new_threads", build, cpu=0.6, options=("-r", 4999))
    profile.having("kernel_clone").assert_share(
        1, lambda sample: is_whole(sample) and has_run(sample, [*CALLERS, "in_new_threads"]))
    newborn = profile.having(lambda frame: frame.name.startswith("ret_from_fork"))
    newborn.assert_share(1, lambda sample: is_whole(sample) and len(sample.names("native")) == 1,
                         at_least=3)


@pytest.mark.parametrize("shape", ["untouched_buffer", "realigned"])
def test_an_unusual_frame(record_shape, shape):
    assert_whole_through(record_shape(shape), shape, "leaf")


@pytest.mark.slow
def test_long_assembly_without_tables(record_shape):
    assert_whole_through(record_shape("unrolled"), "unrolled")


def test_a_makecontext_stack_has_a_root_of_its_own(record_shape):
    record_shape("in_context").having("leaf").assert_share(
        1, lambda sample: is_whole(sample) and sample.names()[1:3] == ["plain", "leaf"])


@pytest.mark.quick("generated_stub-omitted", "generated_with_frame-kept")
@pytest.mark.parametrize("flags", [(), FRAME_POINTERS], ids=["omitted", "kept"])
@pytest.mark.parametrize("shape", ["generated_with_frame", "generated_stub", "generated_leaf",
                                   "generated_opaque"])
def test_generated_code(record_shape, shape, flags):
    profile = record_shape(shape, flags=flags)
    assert_whole_through(profile, shape)

    def skips_no_caller(sample):
        """A stack that is cut, as the check above lets a few be, ends before the shape."""
        callers = sample.names()[:sample.names().index("leaf")]
        if truncations(sample):
            return callers[1:] in ([], ["[JIT code]"])
        return callers[-2:-1] == [shape]
    profile.having("leaf").assert_share(1, skips_no_caller, at_least=0)


def test_deep_recursion(record_shape):
    assert_whole_through(record_shape("deep"), "deep", *["recurse"] * 500, "leaf")


def test_recursion_beyond_the_limit_ends_in_a_marker(record_shape):
    profile = record_shape("too_deep", options=("--max-stack-bytes", "16K"))
    profile.having("leaf").assert_share(
        0.99, lambda sample: sample.names()[0] == "[truncated: stack bytes]"
        and has_run(sample, ["recurse"] * 1000 + ["leaf"]), at_least=20)


@pytest.mark.parametrize("limit, is_enough", [(16 << 10, False), (64 << 10, True)])
def test_the_limit_on_stack_bytes(record_shape, limit, is_enough):
    profile = record_shape("untouched_buffer", options=("--max-stack-bytes", limit))
    if is_enough:
        assert_whole_through(profile, "untouched_buffer", "leaf")
    else:
        profile.having("leaf").assert_share(1, lambda sample: sample.names()[:3] == [
            "[truncated: stack bytes]", "untouched_buffer", "leaf"])


def test_a_smashed_stack_ends_in_a_marker(record_shape):
    record_shape("smashed").having("leaf").assert_share(
        1, lambda sample: sample.names()[:3] == ["[truncated: bad frame]", "smashed", "leaf"])


@pytest.mark.quick(".eh_frame-noise")
@pytest.mark.parametrize("fill", [bytes, lambda size: b"\xff" * size, random.Random(1).randbytes],
                         ids=["zeroes", "ones", "noise"])
@pytest.mark.parametrize("section", [".eh_frame", ".eh_frame_hdr"])
def test_ruined_tables_give_way_to_the_machine_code(record, compiled, tmp_path, section, fill):
    program = compiled("unwind_shapes.c")
    sections = subprocess.check_output(["readelf", "--wide", "--sections", program], text=True)
    place = re.search(rf"{re.escape(section)} +\w+ +\w+ (\w+) (\w+)", sections)
    offset, size = (int(number, 16) for number in place.groups())
    contents = bytearray(program.read_bytes())
    contents[offset:offset + size] = fill(size)
    ruined = tmp_path / "ruined"
    ruined.write_bytes(contents)
    ruined.chmod(0o755)
    assert_whole_through(record(ruined, "plain"), "plain", "leaf")


def test_frame_pointer_mode(record_shape):
    # Without optimization even a leaf has a frame.
    profile = record_shape("plain", "unoptimized", FRAME_POINTERS, options=("--unwind", "fp"))
    profile.having("leaf").assert_share(
        0.99, lambda sample: is_whole(sample) and has_run(sample, [*CALLERS, "plain", "leaf"]))


@pytest.mark.slow
def test_frame_pointer_mode_shows_a_skipped_caller(record_shape):
    flags = (*FRAME_POINTERS, "-momit-leaf-frame-pointer")
    profile = record_shape("plain", flags=flags, options=("--unwind", "fp"))
    profile.having("leaf").assert_share(
        1, lambda sample: has_run(sample, [*CALLERS, "[unknown]", "leaf"]))


@pytest.mark.slow
def test_frame_pointer_mode_without_frame_pointers(record_shape):
    profile = record_shape("plain", options=("--unwind", "fp"))
    profile.having("leaf").assert_share(
        1, lambda sample: sample.names()[:2] == ["[truncated: frame pointers]", "leaf"])


@pytest.mark.full
def test_rust(record, tmp_path):
    subprocess.run(["/usr/bin/rustc", "-O", "--out-dir", tmp_path, PROGRAMS / "unwind_rust.rs"],
                   check=True)
    profile = record(tmp_path / "unwind_rust", cpu=0.5)
    profile.assert_share(0.98, lambda sample: is_whole(sample)
                         and sample.has("outer", "middle", "inner"))
    assert len(profile.label_values("tid")) == 2
