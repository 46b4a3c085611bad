"""How true each profiler is, at 999 Hz

split.py knows its own shares, torn.py has only two possible chains, and in sandwich.py a whole
mixed stack has both its Python and its C frames, in order. perf sees no Python frames.
"""
import time

from harness.tools import PROGRAMS, interpreter
from profilers import Stacktap, python_peers

RATE = 999
SECONDS = 2
# Waits before the program and after it, so that the profiler sees all of it.
GATE = """import os, runpy, sys
sys.argv.pop(0)
sys.path.insert(0, os.path.dirname(sys.argv[0]))
os._exit = lambda status: None
print("ready", flush=True)
input()
runpy.run_path(sys.argv[0])
print("done", flush=True)
input()
"""


def profile(kind, version, program, spawn, directory):
    """Return the stacks from `main` inwards with their counts, what it printed, and its time."""
    target = spawn(interpreter(version), "-c", GATE, PROGRAMS / program, SECONDS)
    assert target.read_line() == "ready"
    with kind(spawn, directory, target.pid, RATE) as profiler:
        print(file=target.stdin, flush=True)
        started = time.monotonic()
        lines = list(iter(target.read_line, "done"))
        elapsed = time.monotonic() - started
    target.end()
    return [(stack[len(stack) - stack[::-1].index("main"):], count)
            for stack, count in profiler.stacks().items() if "main" in stack], lines, elapsed


def percent(stacks, test):
    return 100 * sum(count for stack, count in stacks if test(stack)) / max(
        1, sum(count for _, count in stacks))


def worst_error(stacks, lines, _):
    shares = {name: 100 * float(share) for name, share in map(str.split, lines[:3])}
    stacks = [(stack, count) for stack, count in stacks if shares.keys() & set(stack)]
    return max(abs(percent(stacks, lambda stack: name in stack) - share)
               for name, share in shares.items())


def is_impossible(stack):
    chains = ["a1", "a2", "a3", "a4"], ["b1", "b2", "b3", "b4"]
    names = [name for name in stack if name in chains[0] + chains[1]]
    return all(names != chain[:len(names)] for chain in chains)


def is_whole_sandwich(stack):
    rest = iter(stack)
    return all(any(step in name for name in rest)
               for step in ("sort_in_c", "ffi_call", "qsort", "compare", "checksum"))


def measure(spawn, directory):
    runs = [(kind, "3.12") for kind in (Stacktap, *python_peers("3.12"))]
    for kind, version in runs + [(kind, "3.15") for kind in python_peers("3.15")]:
        def run(program):
            return profile(kind, version, program, spawn, directory)

        yield f"{kind.name}: largest error of a share", worst_error(*run("split.py")), "points"
        torn, _, elapsed = run("torn.py")
        yield f"{kind.name}: impossible stacks", percent(torn, is_impossible), "%"
        yield (f"{kind.name}: samples delivered of those due",
               100 * sum(count for _, count in torn) / (elapsed * RATE), "%")
        sandwiches = [entry for entry in run("sandwich.py")[0] if "checksum" in entry[0]]
        yield f"{kind.name}: whole mixed stacks", percent(sandwiches, is_whole_sandwich), "%"
