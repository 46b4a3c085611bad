"""Wall mode at 99 Hz: what an idle thread costs, and what the target loses

An idle thread's cost is the difference between a process with 200 of them, each 50 frames deep, and
one with none, per thread and tick. Throughput is that of two threads that compute and wait by
turns, in alternating slices with and without stacktap; the range of the second figure is the noise.
"""
import statistics
import subprocess
import time

from costs import cpu_nanoseconds
from harness.latency import LATENCY, stop, tell
from harness.processes import wait_for_cpu
from harness.stacktap import Stacktap
from harness.tools import DEBIAN_PYTHON, PROGRAMS, conda_prefix

RATE = 99
IDLE_THREADS = 200
SETTLING_SECONDS = 1
SECONDS = 3
SLICES = 10


def steady_cpu_ns(profiler):
    time.sleep(SETTLING_SECONDS)
    before = cpu_nanoseconds(profiler.pid)
    time.sleep(SECONDS)
    return cpu_nanoseconds(profiler.pid) - before


def start_wall(stacktap, pid):
    return stacktap.start_recording("-p", pid, "--mode", "wall", "-r", RATE)


def tick_costs(spawn, stacktap, idle_threads):
    """Return the microseconds of CPU that stacktap and Austin each spend in one period."""
    workload = spawn(DEBIAN_PYTHON, PROGRAMS / "deep.py", 600, 50, idle_threads)
    wait_for_cpu(workload.pid, 0.3)
    recording = start_wall(stacktap, workload.pid)
    ours = steady_cpu_ns(recording)
    stop(stacktap, recording)
    austin = spawn(conda_prefix("austin") / "bin/austin", "--binary", "--interval", 10**6 // RATE,
                   "--pid", workload.pid, stdout=subprocess.DEVNULL)
    theirs = steady_cpu_ns(austin)
    assert austin.poll() is None, austin.stderr.read()
    austin.end()
    workload.end()
    return [ns / 1000 / (SECONDS * RATE) for ns in (ours, theirs)]


def throughputs(spawn, stacktap):
    """Return the median ratios to a slice alone: of one observed, and of another alone."""
    workload = spawn(DEBIAN_PYTHON, LATENCY / "exchange.py")

    def rounds():
        tell(workload, 0.25)
        return int(workload.read_line())

    observed, alone = [], []
    for _ in range(SLICES):
        base = rounds()
        alone.append(rounds() / base)
        recording = start_wall(stacktap, workload.pid)
        rounds()  # stacktap opens the libraries and reads the code objects
        observed.append(rounds() / base)
        stop(stacktap, recording)
    return statistics.median(observed), statistics.median(alone)


def measure(spawn, directory):
    stacktap = Stacktap(spawn, directory)
    few, many = (tick_costs(spawn, stacktap, count) for count in (0, IDLE_THREADS))
    ours, theirs = ((more - less) / IDLE_THREADS for less, more in zip(few, many))
    yield "a tick and a sample of one busy thread", few[0], "us"
    yield "a sample of one busy thread, Austin", few[1], "us"
    yield "an idle thread, per tick", ours, "us"
    yield "an idle thread, per tick, Austin", theirs, "us"
    yield "an idle thread: stacktap over Austin", ours / theirs, "x"

    observed, alone = throughputs(spawn, stacktap)
    yield "throughput: observed over alone", observed, "x"
    yield "throughput: alone over alone", alone, "x"
