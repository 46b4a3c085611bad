"""The cost of finding pool threads' callers, against --no-pool-callers

Both figures are for each second of the target's CPU time.
"""
import subprocess
import time
from statistics import mean

from costs import bpf_statistics, cpu_nanoseconds, program_nanoseconds
from harness.pools import LIBRARY_FLAGS, start_scene
from harness.processes import wait_for_cpu, wait_until
from harness.stacktap import is_sampling
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP

SECONDS = 2
OFF = ("--no-pool-callers",)
SCENES = {"one caller": "one_caller", "100 idle Python threads": "among_sleepers",
          "a busy Python thread": "beside_busy_python", "12 busy ones": "among_busy_python"}


def shares(spawn, directory, pid, *flags):
    """Return the time in the sampler and stacktap's own, in percent of the target's."""
    def counters():
        return (program_nanoseconds(tool.pid)["on_cpu_clock"], cpu_nanoseconds(tool.pid),
                cpu_nanoseconds(pid))

    tool = spawn(STACKTAP, "record", "-o", directory / "out.pb.gz", "-p", pid, *flags)
    wait_until(lambda: is_sampling(tool.pid), "stacktap samples")
    wait_for_cpu(pid, 0.5)
    before = counters()
    time.sleep(SECONDS)
    kernel, own, target = (end - start for start, end in zip(before, counters()))
    tool.terminate()
    tool.finish()
    return 100 * kernel / target, 100 * own / target


def compare(spawn, directory, name, process):
    # In this order a drift of the machine falls on both alike.
    with bpf_statistics():
        runs = [shares(spawn, directory, process.pid, *flags) for flags in ((), OFF, OFF, ())]
    kernel, own = map(mean, zip(runs[0], runs[3]))
    plain_kernel, plain_own = map(mean, zip(runs[1], runs[2]))
    process.kill()
    yield f"{name}: in the kernel", kernel, "%"
    yield f"{name}: in the kernel, against without", kernel / plain_kernel, "x"
    yield f"{name}: own CPU, against without", own / plain_own, "x"


def measure(spawn, directory):
    def target(*command, **options):
        process = spawn(*command, **options)
        assert process.read_line() == "ready"
        return process

    library = directory / "loops.so"
    subprocess.run(["gcc", "-O2", *LIBRARY_FLAGS, "-o", library, PROGRAMS / "pools/loops.c"],
                   check=True)
    yield from compare(spawn, directory, "no pool", target(DEBIAN_PYTHON, PROGRAMS / "spin.py"))
    for name, scene in SCENES.items():
        process = start_scene(target, scene, "openmp", library, 600)
        print(file=process.stdin, flush=True)
        yield from compare(spawn, directory, name, process)
