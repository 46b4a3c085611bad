"""From the start to the first sample, and memory, on deep.py at 999 Hz

py-spy says "Sampling process" as it begins. stacktap's profile has the time at which its timer
started; one period is added to that.
"""
import signal
import time

from fleet import megabytes
from harness import pprof
from harness.tools import PROGRAMS, STACKTAP, interpreter
from profilers import NativePySpy

RATE = 999
SECONDS = 2


def memory_after_a_while(process):
    time.sleep(SECONDS)
    memory = megabytes(process.pid)
    process.send_signal(signal.SIGINT)
    process.finish()
    return memory


def measure(spawn, directory):
    target = spawn(interpreter("3.12"), PROGRAMS / "deep.py", 1e6, 50, 0, "gated")
    assert target.read_line() == "ready"
    print(file=target.stdin, flush=True)
    command = NativePySpy(spawn, directory, target.pid, RATE).command()

    started = time.time_ns()
    our_memory = memory_after_a_while(
        spawn(STACKTAP, "record", "-p", target.pid, "-r", RATE, "-o", "out.pb.gz"))
    ours = (pprof.read(directory / "out.pb.gz").time_nanos - started) / 1e6 + 1000 / RATE

    started = time.time_ns()
    peer = spawn(*command)
    assert "Sampling process" in peer.read_line()
    theirs = (time.time_ns() - started) / 1e6
    their_memory = memory_after_a_while(peer)

    yield "stacktap: to the first sample", ours, "ms"
    yield "py-spy --native: to the first sample", theirs, "ms"
    yield "the difference (goal: at most 50)", ours - theirs, "ms"
    yield "stacktap: resident memory and BPF maps", our_memory, "MB"
    yield "py-spy --native: resident memory", their_memory, "MB"
    yield "the first against the second (goal: at most 1)", our_memory / their_memory, "x"
