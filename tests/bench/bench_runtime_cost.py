"""The cost of one sample of Java, Node and Go, beside Python's and that of `perf record -g`

Each program is 50 functions deep. perf's time in the kernel shows only in its target's stall.
"""
from deep_costs import Setting, compare, figures
from deep_programs import BUILDERS
from profilers import FramePointerPerf, Stacktap


def measure(spawn, directory):
    whole = {}
    for version in Setting().version, *BUILDERS:
        setting = Setting(version, seconds=6)
        costs = compare([Stacktap, FramePointerPerf], spawn, directory, setting)
        yield from figures(costs, setting)
        whole[version] = costs[Stacktap.name].kernel + costs[Stacktap.name].tool
    for version in BUILDERS:
        yield (f"{version}: in the kernel and own CPU, against Python's (goal: at most 3)",
               whole[version] / whole[Setting().version], "x")
