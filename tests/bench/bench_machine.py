"""200 Python processes and 20 new processes a second, with -a at 19 Hz

The share of a core is that of stacktap's own threads and all of its BPF programs. `serve` writes a
profile in every window that is measured.
"""
import os
import signal
import time

import fleet
from costs import bpf_statistics, cpu_nanoseconds, program_nanoseconds
from harness import pprof

SECONDS = 15  # serve's default interval
COMMANDS = {"record": ("-o", "out.pb.gz"), "serve": ("--dir", "profiles")}
# The first profile that serve writes reads the symbols.
WARM_UP_SECONDS = {"record": 3, "serve": SECONDS + 3}


def spent(pid):
    return cpu_nanoseconds(pid), sum(program_nanoseconds(pid).values())


def cost_of(command, spawn, sandbox):
    agent = fleet.start_agent(spawn, sandbox, command, *COMMANDS[command])
    pid = agent.outer_pid
    yield f"{command}: CPU time to start", cpu_nanoseconds(pid) / 1e6, "ms"

    time.sleep(WARM_UP_SECONDS[command])
    with bpf_statistics():
        before = spent(pid)
        time.sleep(SECONDS)
        own, kernel = ((now - then) / 1e7 / SECONDS for now, then in zip(spent(pid), before))
    yield f"{command}: share of one core (goal: under 0.5)", own + kernel, "%"
    yield f"{command}: of that, BPF", kernel, "%"
    yield f"{command}: resident memory and BPF maps (goal: under 100)", fleet.megabytes(pid), "MB"
    yield f"{command}: descriptors", fleet.descriptors(pid), ""

    os.kill(pid, signal.SIGTERM)
    agent.finish()


def measure(spawn, directory):
    sandbox = fleet.populate(spawn, directory, 200, "same")
    for command in COMMANDS:
        yield from cost_of(command, spawn, sandbox)
    profile = pprof.read(directory / "out.pb.gz")
    whole = profile.where(lambda sample: not sample.names("marker"))
    yield "whole stacks", 100 * whole.total() / profile.total(), "%"
