"""Run the benchmarks, and print the median and the range of each figure.

A benchmark is a file bench_NAME.py in this folder. Its docstring's first line is its title, and
its measure(spawn, directory) does one round and yields (figure, value, unit).
"""
import argparse
import importlib
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness.processes import spawner

NAMES = sorted(path.stem.removeprefix("bench_")
               for path in Path(__file__).parent.glob("bench_*.py"))


def run(name, rounds):
    benchmark = importlib.import_module(f"bench_{name}")
    print(benchmark.__doc__.splitlines()[0], flush=True)
    figures = defaultdict(list)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as directory, spawner(directory) as spawn:
            for figure, value, unit in benchmark.measure(spawn, Path(directory)):
                figures[figure, unit].append(value)
    width = max(len(figure) for figure, _ in figures) + 1
    for (figure, unit), values in figures.items():
        print(f"  {figure:<{width}}{statistics.median(values):8.2f} {unit:<3}"
              f" ({min(values):.2f} to {max(values):.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name in set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {name}; choose from {', '.join(NAMES)}")
    if os.geteuid() != 0:
        sys.exit("the benchmarks load BPF programs; run them with sudo")

    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f};"
          f" medians of {options.rounds} rounds")
    for name in options.names or NAMES:
        run(name, options.rounds)


if __name__ == "__main__":
    main()
