"""Python frames in the situations that are hard to read, on each interpreter."""
import os
import re
from pathlib import Path

import pytest

from harness.builds import build_of, stripped
from harness.pprof import is_whole
from harness.processes import wait_for_cpu
from harness.tools import DEBIAN_PYTHON, PROGRAMS, interpreter
from harness.versions import versions

DEFAULT_DEPTH = 1024
SPIN = ["<module>", "outer", "middle", "inner", "burn"]


@pytest.fixture
def record(stacktap):
    """record(python, "churn.py", *arguments) records a file of programs/python to its end."""
    def run(python, program, *arguments, flags=(), **variables):
        environment = os.environ | {"PYTHONPATH": str(PROGRAMS)} | variables
        return stacktap.record(*flags, "--", python, PROGRAMS / "python" / program, *arguments,
                               env=environment)
    return run


def python_frames(sample):
    return [frame for frame in sample.frames if frame.kind == "python"]


def is_witness(frame):
    return frame.name.startswith("witness_")


def job_matches_witness(sample):
    job, witness = python_frames(sample)[-2:]
    number = int(job.name.removeprefix("job_"))
    return (job.file, job.line, witness.name) == \
        (f"job_{number}.py", 2 + number % 10, f"witness_{number % 7}")


@versions("debian", "2.7", "3.7", "3.12", "3.13t", "3.14", "3.15")
def test_reused_addresses_never_lend_a_name(record, version):
    profile = record(interpreter(version), "churn.py").having(is_witness)
    profile.assert_share(1, job_matches_witness)
    assert len({python_frames(sample)[-2].name for sample in profile.samples}) > 100


@pytest.mark.slow
@pytest.mark.unsanitized
def test_code_that_keeps_coming_takes_bounded_memory(stacktap, spawn):
    process = spawn(DEBIAN_PYTHON, PROGRAMS / "python/churn.py", "bulky",
                    env=os.environ | {"PYTHONPATH": str(PROGRAMS)})
    recording = stacktap.start_recording("-p", process.pid)
    wait_for_cpu(process.pid, 2)
    status = Path(f"/proc/{recording.pid}/status").read_text()
    recording.terminate()
    profile = stacktap.finish_recording(recording).having(
        lambda frame: frame.name.startswith("job_"), is_witness)
    profile.assert_share(1, job_matches_witness, at_least=1000)  # 100 MB of line tables
    assert int(re.search(r"RssAnon:\s*(\d+) kB", status)[1]) < 70_000


@versions("debian", "3.8", "3.10")
def test_functions_that_differ_only_in_a_line(record, version):
    def is_right(sample):
        job, witness = python_frames(sample)[-2:]
        return (job.name, witness.name) == ("job", f"witness_{job.line - 2}")

    record(interpreter(version), "churn.py", "twins").having(is_witness).assert_share(1, is_right)


@versions("debian", "2.7", "3.14")
@pytest.mark.parametrize("route", ["python", "c"])
def test_deep_recursion_is_whole(record, version, route):
    profile = record(interpreter(version), "recursion.py", 900, route,
                     flags=("-r", 199, "--max-stack-bytes", 2 << 20)).having("burn")
    profile.assert_share(1, lambda sample: sample.names("python").count("descend") == 900
                         and sample.has("root", "descend"), at_least=20)
    # A busy machine may drop the stack bytes of some samples.
    profile.assert_share(0.5, is_whole, at_least=20)


@versions("debian", "3.8", "3.13")
def test_recursion_beyond_the_limit_is_marked_and_counted(record, version):
    profile = record(interpreter(version), "recursion.py", 20000, flags=("-r", 199))
    profile.having("burn").assert_share(
        1, lambda sample: sample.names()[0] == "[truncated: python depth]"
        and sample.names("python") == ["descend"] * (DEFAULT_DEPTH - 1) + ["burn"], at_least=20)
    assert "python depth" in profile.stderr


@pytest.mark.slow
def test_max_depth_raises_the_limit(record):
    profile = record(DEBIAN_PYTHON, "recursion.py", 20000, flags=("--max-depth", 20100, "-r", 199))
    profile.having("burn").assert_share(
        1, lambda sample: sample.names("python").count("descend") == 20000 and is_whole(sample),
        at_least=5)


@versions("debian", "2.7", "3.6", "3.12", "3.13t", "3.14t")
def test_odd_names_stay_valid_and_whole(record, version):
    kept = [("größe", "/tmp/café.py"), ("функция", "/путь.py"), ("函数", "/路径.py"),
            ("snake🐍", "/🐍.py")]
    given = [(name.encode(), path.encode()) for name, path in kept]
    given += [(b"undecodable", b"/bad\xff.py"), ("函".encode() * 2000, b"long.py")]
    profile = record(interpreter(version), "names.py",
                     *(f"{name.hex()}:{path.hex()}" for name, path in given))

    found = {(frames[-2].name, frames[-2].file)
             for frames in map(python_frames, profile.having("run", "burn").samples)}
    long_name, = (name for name, path in found if path == "long.py")
    assert re.fullmatch(r"函{300,1024}\.\.\.", long_name)
    assert found == {*kept, ("undecodable", r"/bad\xff.py"), (long_name, "long.py"),
                     ("subclassed", "subclassed.py")}


def assert_collections_are_marked(profile):
    for phase, share in ("requested", 0.9), ("automatic", 0.05):
        profile.having(phase).assert_share(share, lambda sample: sample.has(phase, "[gc]"), 50)
    profile.having("disabled").assert_share(1, lambda sample: not sample.has("[gc]"), 50)
    profile.assert_share(1, lambda sample: sample.names().count("[gc]") <= 1)


@versions("debian", "2.7", "3.6", "3.8", "3.12", "3.14t", "3.15")
def test_collections_are_marked_without_symbols(record, version, tmp_path):
    python = interpreter(version)
    file, prefix = build_of(python).file, python.parents[1]
    copy = stripped(file, tmp_path)
    launcher = tmp_path / "launcher"
    command = f"LD_PRELOAD={copy} exec {python}" if file.name.startswith("lib") else f"exec {copy}"
    launcher.write_text(f'#!/bin/sh\nexport PYTHONHOME={prefix}\n{command} "$@"\n')
    launcher.chmod(0o755)
    profile = record(launcher, "garbage.py")
    assert str(copy) in profile.mappings
    assert_collections_are_marked(profile)


@pytest.mark.slow
@versions("debian", "2.7")
def test_collections_are_marked_among_python_frames_alone(record, version):
    assert_collections_are_marked(
        record(interpreter(version), "garbage.py", flags=("--frames", "python")))


@pytest.mark.slow
@versions("debian", "3.13t", "3.14t")
def test_threads_in_one_function_have_their_own_lines(record, version):
    source = (PROGRAMS / "python/one_function.py").read_text().splitlines()

    def is_right(sample):
        shared, callee, _ = python_frames(sample)[-3:]
        return source[shared.line - 1].strip() == f"{callee.name}()"

    profile = record(interpreter(version), "one_function.py").having("shared", "burn")
    profile.assert_share(1, is_right)
    assert len(profile.label_values("tid")) == 3


@pytest.mark.slow
@versions("debian", "3.6", "3.12", "3.14t", "3.15")
def test_sub_interpreters_show_the_running_stack(record, version):
    def is_guest(frame):
        return frame.name.startswith("guest_")

    profile = record(interpreter(version), "subinterpreters.py")
    guests = profile.having(is_guest)
    guests.assert_share(1, lambda sample: [frame.file for frame in python_frames(sample)][-2:]
                        == ["<string>"] * 2 and not sample.has("host"), at_least=20)
    assert {python_frames(sample)[-1].name for sample in guests.samples} == \
        {f"guest_{number}" for number in range(4)}
    profile.having("burn").assert_share(
        1, lambda sample: sample.names("python") == ["<module>", "host", "burn"])


@pytest.mark.full
def test_a_greenlet_has_only_its_own_frames(record):
    stacks = [["red", "red_work", "burn"], ["blue", "blue_work", "burn"],
              ["<module>", "hub", "hub_work", "burn"]]
    profile = record(DEBIAN_PYTHON, "greenlets.py").having("burn")
    profile.assert_share(1, lambda sample: sample.names("python") in stacks)
    profile.assert_share(0.98, is_whole)
    assert all(profile.having(*stack).total() > 50 for stack in stacks)


@pytest.mark.full
def test_a_task_on_uvloop_has_only_its_own_coroutines(record):
    profile = record(DEBIAN_PYTHON, "event_loop.py").having("burn")
    profile.assert_share(1, lambda sample: sample.names("python") in (
        ["<module>", "run", "Runner.run", "red", "red_work", "burn"],
        ["<module>", "run", "Runner.run", "blue", "burn"]))
    profile.assert_share(0.98, lambda sample: is_whole(sample) and sample.has(
        "Runner.run", lambda frame: "uvloop" in frame.mapping, "burn"))


@versions("3.12", "3.15")
def test_perf_trampolines_change_nothing(stacktap, version):
    profile = stacktap.record("--", interpreter(version), "-X", "perf", PROGRAMS / "spin.py", 0.3)
    for pid in profile.label_values("pid"):
        os.unlink(f"/tmp/perf-{pid}.map")
    profile.having("burn").assert_share(1, lambda sample: sample.names("python") == SPIN)
    profile.having("burn").assert_share(0.98, is_whole)


@versions("3.13", "3.14", "3.15")
def test_compiled_traces_keep_the_python_stack(stacktap, version):
    profile = stacktap.record("--frames", "all", "--", interpreter(version), PROGRAMS / "spin.py",
                              0.4, env=os.environ | {"PYTHON_JIT": "1"})
    profile.having("burn").assert_share(1, lambda sample: sample.names("python") == SPIN)
    # From 3.15 the interpreter registers its traces through GDB's JIT interface.
    name = "py::jit:executor" if version == "3.15" else "[JIT code]"
    profile.assert_share(0.4, lambda sample: sample.has("burn", name))
