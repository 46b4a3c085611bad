"""Wall mode at 99 Hz: what an idle thread costs, and what the target loses

An idle thread's cost is all of a profiler's CPU time on a process with 200 of them, each 50 frames
deep, over the thread stacks that it says it took. Throughput is that of two threads that compute
and wait by turns, in alternating slices with and without stacktap; the last figure is the noise.
"""
import re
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


def steady_cpu_share(profiler):
    time.sleep(SETTLING_SECONDS)
    before, began = cpu_nanoseconds(profiler.pid), time.monotonic_ns()
    time.sleep(SECONDS)
    return (cpu_nanoseconds(profiler.pid) - before) / (time.monotonic_ns() - began)


def us_per_stack(cpu_share, stacks, duration):
    """A busy machine delays either tool's ticks, so their nominal rate would not do."""
    return 1e6 * cpu_share * float(duration) / int(stacks)


def start_wall(stacktap, pid):
    return stacktap.start_recording("-p", pid, "--mode", "wall", "-r", RATE)


def stacktap_cost(stacktap, pid):
    recording = start_wall(stacktap, pid)
    share = steady_cpu_share(recording)
    summary = re.search(r"(\d+) samples in ([\d.]+) s", stop(stacktap, recording).stderr)
    return us_per_stack(share, *summary.groups())


def austin_cost(spawn, pid):
    austin = spawn(conda_prefix("austin") / "bin/austin", "--binary", "--interval", 10**6 // RATE,
                   "--exposure", SETTLING_SECONDS + SECONDS + 1, "--pid", pid,
                   stdout=subprocess.DEVNULL)
    share = steady_cpu_share(austin)
    summary = re.search(r"Sampling duration\D+1m([\d.]+) s.*Error rate.*?/(\d+)",
                        austin.communicate()[1], re.DOTALL)
    return us_per_stack(share, summary[2], summary[1])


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
    workload = spawn(DEBIAN_PYTHON, PROGRAMS / "deep.py", 600, 50, IDLE_THREADS)
    wait_for_cpu(workload.pid, 0.3)
    ours, theirs = stacktap_cost(stacktap, workload.pid), austin_cost(spawn, workload.pid)
    workload.end()
    yield "an idle thread, per tick", ours, "us"
    yield "an idle thread, per tick: Austin", theirs, "us"
    yield "an idle thread: stacktap over Austin", ours / theirs, "x"

    small = spawn(DEBIAN_PYTHON, PROGRAMS / "deep.py", 600, 50, 1)
    yield "a busy and an idle thread, per tick", 2 * stacktap_cost(stacktap, small.pid), "us"
    small.end()

    observed, alone = throughputs(spawn, stacktap)
    yield "throughput: observed over alone", observed, "x"
    yield "throughput: alone over alone", alone, "x"
