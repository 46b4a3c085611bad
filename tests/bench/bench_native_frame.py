"""The cost of a native frame: unwinding, merging and storing it, with its rule cached

The difference in stacktap's own CPU time between samples of a deep stack and of a shallow one.
"""
import subprocess

from costs import cpu_nanoseconds
from harness.processes import wait_for_cpu
from harness.stacktap import RATE, Stacktap
from harness.tools import PROGRAMS

EXTRA_FRAMES = 500  # in the shape "deep"
SECONDS = 2


def nanoseconds_per_sample(stacktap, target):
    assert target.read_line() == "ready"
    recording = stacktap.start_recording("-p", target.pid)
    wait_for_cpu(target.pid, 0.3)
    before = cpu_nanoseconds(recording.pid), cpu_nanoseconds(target.pid)
    wait_for_cpu(target.pid, SECONDS)
    spent = cpu_nanoseconds(recording.pid) - before[0]
    samples = (cpu_nanoseconds(target.pid) - before[1]) / 1e9 * RATE
    target.kill()
    stacktap.finish_recording(recording)
    return spent / samples


def measure(spawn, directory):
    program = directory / "unwind_shapes"
    subprocess.run(["gcc", "-O2", "-pthread", "-o", program, PROGRAMS / "unwind_shapes.c"],
                   check=True)
    stacktap = Stacktap(spawn, directory)
    shallow, deep = (nanoseconds_per_sample(stacktap, spawn(program, shape))
                     for shape in ("plain", "deep"))
    yield "stacktap's own CPU per shallow sample", shallow / 1000, "us"
    yield "stacktap's own CPU per further frame", (deep - shallow) / EXTRA_FRAMES, "ns"
    yield "a deep sample against a shallow one", deep / shallow, "x"
