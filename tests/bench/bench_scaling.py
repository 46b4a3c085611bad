"""Ten times the duration, the distinct stacks or the processes, at 999 Hz

The work is stacktap's whole CPU time, with the writing of the profile. The goal is at most 12 times
the work, and memory that follows the distinct stacks and not the samples.
"""
import os
import time
from pathlib import Path

from fleet import fields
from harness.processes import wait_until
from harness.stacktap import is_sampling
from harness.tools import PROGRAMS, STACKTAP, interpreter

# CPU seconds for each process, the number of distinct stacks as a power of ten, and processes.
PAIRS = {"duration": ((0.5, 1, 1), (5, 1, 1)),
         "distinct stacks": ((0.5, 3, 1), (5, 4, 1)),
         "processes": ((0.05, 1, 10), (0.05, 1, 100))}


def peak_kilobytes(pid):
    """Return once the process has ended. wait4's figure would include what it had before exec."""
    peak = 0
    while "VmHWM" in (status := fields(Path(f"/proc/{pid}/status"))):
        peak = int(status["VmHWM"].split()[0])
        time.sleep(0.002)
    return peak


def cost(spawn, *arguments):
    """Return stacktap's CPU seconds and its greatest resident size."""
    target = spawn("sh", "-c", 'read start; exec "$@"', "sh", interpreter("3.12"),
                   PROGRAMS / "many_stacks.py", *arguments)
    recorder = spawn(STACKTAP, "record", "-p", target.pid, "--children", "-r", 999,
                     "-o", "out.pb.gz")
    wait_until(lambda: is_sampling(recorder.pid), "stacktap samples")
    print(file=target.stdin, flush=True)
    peak = peak_kilobytes(recorder.pid)
    target.finish()
    _, status, usage = os.wait4(recorder.pid, 0)
    recorder.returncode = status
    assert status == 0
    return usage.ru_utime + usage.ru_stime, peak


def measure(spawn, directory):
    for name, (small, large) in PAIRS.items():
        (work, memory), (more_work, more_memory) = cost(spawn, *small), cost(spawn, *large)
        yield f"ten times the {name}: work", more_work / work, "x"
        yield f"ten times the {name}: memory", more_memory / memory, "x"
