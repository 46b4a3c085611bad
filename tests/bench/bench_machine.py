"""200 Python processes and 20 new processes a second, with -a at 19 Hz

The CPU time is that of stacktap's own threads. bench_sample_cost.py measures BPF's.
"""
import os
import signal
import time

import fleet
from costs import cpu_nanoseconds
from harness import pprof

WARM_UP_SECONDS = 3
SECONDS = 15


def measure(spawn, directory):
    sandbox = fleet.populate(spawn, directory, 200, "same")
    agent = fleet.start_agent(spawn, sandbox, "record", "-o", "out.pb.gz")
    pid = agent.outer_pid
    yield "CPU time to start", cpu_nanoseconds(pid) / 1e6, "ms"

    time.sleep(WARM_UP_SECONDS)
    before = cpu_nanoseconds(pid)
    time.sleep(SECONDS)
    yield "share of one core", (cpu_nanoseconds(pid) - before) / 1e7 / SECONDS, "%"
    yield "resident memory and BPF maps", fleet.megabytes(pid), "MB"
    yield "descriptors", fleet.descriptors(pid), ""

    os.kill(pid, signal.SIGTERM)
    agent.finish()
    profile = pprof.read(directory / "out.pb.gz")
    whole = profile.where(lambda sample: not sample.names("marker"))
    yield "whole stacks", 100 * whole.total() / profile.total(), "%"
