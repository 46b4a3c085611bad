"""Suspended tasks: what --tasks costs in wall mode at 99 Hz, and how true it is

Ten clients await short tasks on a busy loop, beside 10,000 tasks that are idle. The cost is all of
stacktap's CPU time, threads included. The clients start first, and the ratios are to what the
program measures, less the time before the recording began.
"""
import json
import time

from bench_wall import RATE, SECONDS, SETTLING_SECONDS, steady_cpu_share
from harness.latency import LATENCY, seconds, stop, tell
from harness.stacktap import Stacktap
from harness.tools import interpreter

SLEEPERS = 10000
LENGTH = SETTLING_SECONDS + SECONDS + 4


def observe(spawn, stacktap, version, *flags):
    workload = spawn(interpreter(version), LATENCY / "awaits.py", "asyncio", "requests", LENGTH,
                     SLEEPERS)
    workload.read_line()
    tell(workload)
    began = time.time()
    recording = stacktap.start_recording("-p", workload.pid, "--mode", "wall", "-r", RATE, *flags)
    share = steady_cpu_share(recording)
    measured = json.loads(workload.read_line())
    profile = stop(stacktap, recording)
    workload.end()
    recorded = 1 - (profile.time_nanos / 1e9 - began) / LENGTH
    return (100 * share, profile.labelled(state="awaiting"),
            {name: recorded * truth for name, truth in measured.items()})


def measure(spawn, directory):
    stacktap = Stacktap(spawn, directory)
    yield "share of a CPU without --tasks", observe(spawn, stacktap, "3.12")[0], "%"
    for version in ("3.8", "3.12", "3.15"):
        share, tasks, measured = observe(spawn, stacktap, version, "--tasks")
        yield f"{version}: share of a CPU", share, "%"
        for name, truth in measured.items():
            yield f"{version}: time of the {name} tasks", seconds(tasks.having(name)) / truth, "x"
        yield (f"{version}: time of the idle tasks",
               tasks.having("sleeper").total() / (SLEEPERS * tasks.duration_nanos), "x")
