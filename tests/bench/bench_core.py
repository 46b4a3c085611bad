"""Reading a core of deep.py with 100 idle threads, 50 deep, beside `pystack core --native`

The large core has 3 GiB of heap more, which compresses to a quarter. All files are in the page
cache.
"""
import subprocess
import time

from harness.cores import end_with_core
from harness.dumps import wait_until_still
from harness.tools import PROGRAMS, STACKTAP, conda_prefix, interpreter

WITH_BALLAST = """import os, runpy, sys
ballast = [os.urandom(1 << 18) * 4 for _ in range(int(sys.argv[1]))]
del sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
LARGE_MEBIBYTES = 3072


def make_core(spawn, path, mebibytes):
    target = spawn(interpreter("3.12"), "-c", WITH_BALLAST, mebibytes, PROGRAMS / "deep.py", 1, 50,
                   100, "gated")
    assert target.read_line() == "ready"
    wait_until_still(target.pid)
    return end_with_core(target, path)


def cost_of(spawn, directory, *command):
    """Return the milliseconds and the megabytes at the peak."""
    started = time.monotonic()
    shown = spawn("time", "-f", "%M", "-o", "peak", *command).finish().stdout
    wall = time.monotonic() - started
    assert "level50" in shown
    return 1e3 * wall, int((directory / "peak").read_text()) / 1e3


def measure(spawn, directory):
    small = make_core(spawn, directory / "small.core", 0)
    large = make_core(spawn, directory / "large.core", LARGE_MEBIBYTES)
    subprocess.run(["zstd", "-q", large], check=True)
    costs = {}
    for size, core in ("small", small), ("large", large):
        costs["PyStack", size] = cost_of(spawn, directory, conda_prefix("pystack") / "bin/pystack",
                                         "core", "--native", core)
        costs["stacktap", size] = cost_of(spawn, directory, STACKTAP, "dump", "--core", core)
    costs["stacktap", "large, zstd"] = cost_of(spawn, directory, STACKTAP, "dump", "--core",
                                               f"{large}.zst")
    started = time.monotonic()
    subprocess.run(["zstd", "-qt", f"{large}.zst"], check=True)
    decoding = 1e3 * (time.monotonic() - started)

    for (tool, size), (wall, peak) in costs.items():
        yield f"{tool}, {size}: time", wall, "ms"
        yield f"{tool}, {size}: memory", peak, "MB"
    for size in "small", "large":
        yield f"{size}: time against PyStack's (goal: at most 0.2)", \
            costs["stacktap", size][0] / costs["PyStack", size][0], "x"
    for index, what in enumerate(("time", "memory")):
        yield f"large against small: {what}", \
            costs["stacktap", "large"][index] / costs["stacktap", "small"][index], "x"
    yield "large, zstd: time against `zstd --test`", \
        costs["stacktap", "large, zstd"][0] / decoding, "x"
