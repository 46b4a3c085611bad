"""What a profiler costs on deep.py and its likes, in steady state."""
import time
from collections import namedtuple

from costs import bpf_statistics
from deep_programs import command_of
from profilers import EmptyProgram, Perf, Stacktap, python_peers, reading_program

OTHER_FRAMES = 2  # <module> and busy

# The first half of the seconds is not measured: it reads tables and meets most of the stacks.
Setting = namedtuple("Setting", "version depth idle rate seconds", defaults=("3.12", 50, 0, 999, 2))
# The first three are microseconds for each sample delivered.
Cost = namedtuple("Cost", "kernel tool stall delivered")


def start(spawn, directory, setting):
    target = spawn(*command_of(spawn, directory, setting))
    assert target.read_line() == "ready"
    return target


def stalled_seconds(target, setting):
    return setting.seconds * float(target.read_line().split()[1])


def stall_alone(spawn, directory, setting):
    target = start(spawn, directory, setting)
    print(file=target.stdin, flush=True)
    stalled = stalled_seconds(target, setting)
    target.finish()
    return stalled


def cost_of(kind, spawn, directory, setting, alone):
    target = start(spawn, directory, setting)
    with bpf_statistics(), kind(spawn, directory, target.pid, setting.rate) as profiler:
        print(file=target.stdin, flush=True)
        time.sleep(setting.seconds / 2)
        warm, kernel, tool = time.monotonic(), profiler.kernel_ns(), profiler.cpu_ns()
        stalled = stalled_seconds(target, setting)
        scale = setting.seconds / (time.monotonic() - warm)
        kernel, tool = scale * (profiler.kernel_ns() - kernel), scale * (profiler.cpu_ns() - tool)
    target.finish()

    has_names = not issubclass(kind, (Perf, EmptyProgram))
    samples = max(1, sum(count for stack, count in profiler.stacks().items()
                         if not has_names or any(name.endswith("busy") for name in stack)))
    return Cost(kernel / 1e3 / samples, tool / 1e3 / samples,
                max(0, stalled - alone) * 1e6 / samples,
                samples / (setting.seconds * setting.rate))


def floors(setting):
    return [EmptyProgram, reading_program(setting.depth + OTHER_FRAMES)]


def everything(setting):
    return [Stacktap, *python_peers(setting.version), Perf, *floors(setting)]


def compare(kinds, spawn, directory, setting):
    """Return each profiler's Cost, by its name. They run one after another."""
    alone = stall_alone(spawn, directory, setting)
    return {kind.name: cost_of(kind, spawn, directory, setting, alone) for kind in kinds}


def figures(costs, setting):
    place = f"{setting.version}, {setting.depth} deep, {setting.idle} idle, {setting.rate} Hz"
    for name, cost in costs.items():
        if cost.kernel:
            yield f"{place}: {name}: in the kernel", cost.kernel, "us"
        if not name.startswith("floor"):
            yield f"{place}: {name}: own CPU", cost.tool, "us"
        yield f"{place}: {name}: target stalled", cost.stall, "us"
        yield f"{place}: {name}: samples delivered", 100 * cost.delivered, "%"
