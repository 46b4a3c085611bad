"""Attaching to a PyTorch training step, at 999 Hz

Samples wait in the ring while stacktap opens the target's files, so there are two delays: until
the first sample is taken, and until a recording of a moment has been unwound, named and written.
"""
import time

from harness import pprof
from harness.stacktap import RATE, Stacktap
from harness.tools import DEBIAN_PYTHON, PROGRAMS

SPAN_MS = 20


def measure(spawn, directory):
    process = spawn(DEBIAN_PYTHON, PROGRAMS / "real/training.py")
    assert process.read_line() == "ready"

    started = time.time_ns()
    Stacktap(spawn, directory).run("record", "-p", process.pid, "-r", RATE, "-d", f"{SPAN_MS}ms",
                                   "-o", "out.pb.gz")
    ended = time.time_ns()
    profile = pprof.read(directory / "out.pb.gz")

    whole = profile.where(lambda sample: not sample.names("marker"))
    assert whole.total(), f"no whole stack in the first {SPAN_MS} ms:\n{profile!r}"
    yield "first whole stack taken within", (profile.time_nanos - started) / 1e6 + SPAN_MS, "ms"
    yield "named and written within", (ended - started) / 1e6, "ms"
