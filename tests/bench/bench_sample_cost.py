"""The cost of a sample: deep.py, 50 deep, on Debian's Python, at 999 Hz

The sampling program runs on every tick of every CPU, and returns at once if the task is not a
target. A recording during which the workload is a bystander gives the cost of those runs, which is
then taken off.
"""
from collections import namedtuple

from costs import bpf_statistics, cpu_nanoseconds, program_totals
from harness.stacktap import Stacktap
from harness.tools import DEBIAN_PYTHON, PROGRAMS

# The shell waits before and after, so that the counters can be read around the workload.
WORKLOAD = ("sh", "-c", 'read start; "$@"; read end', "sh",
            DEBIAN_PYTHON, PROGRAMS / "deep.py", 2, 50)

Costs = namedtuple("Costs", "bpf_ns runs collector_ns samples stall")


def stall_percent(workload):
    print(file=workload.stdin, flush=True)
    return 100 * float(workload.read_line().split()[1])


def record(stacktap, observed, workload):
    recording = stacktap.start_recording("-p", observed.pid, "--children")

    def counters():
        return *program_totals(recording.pid, "on_cpu_clock"), cpu_nanoseconds(recording.pid)

    before = counters()
    stall = stall_percent(workload)
    spent = [now - then for now, then in zip(counters(), before)]
    recording.terminate()
    return Costs(*spent, stacktap.finish_recording(recording).total(), stall)


def measure(spawn, directory):
    stacktap = Stacktap(spawn, directory)
    alone = stall_percent(spawn(*WORKLOAD))
    with bpf_statistics():
        bystander = record(stacktap, spawn("cat"), spawn(*WORKLOAD))
        workload = spawn(*WORKLOAD)
        sampled = record(stacktap, workload, workload)

    other_tick_ns = bystander.bpf_ns / bystander.runs
    sampling_ns = sampled.bpf_ns - (sampled.runs - sampled.samples) * other_tick_ns
    yield "in-kernel time per sample", sampling_ns / sampled.samples / 1000, "us"
    yield "in-kernel time per tick of another task", other_tick_ns / 1000, "us"
    yield "stacktap's own CPU per sample", sampled.collector_ns / sampled.samples / 1000, "us"
    yield "target stalled: no profiler", alone, "%"
    yield "target stalled: the timer alone", bystander.stall, "%"
    yield "target stalled: sampled", sampled.stall, "%"
