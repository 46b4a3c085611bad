"""Compare stacktap's stacks with independent witnesses of the same moment.

A comparison is a file truth_NAME.py in this folder. Its docstring's first line is its title, and
its compare(spawn, directory, settings) yields a Tally for each program. The status is 1 if any
stack was wrong, or if a program gave none.
"""
import argparse
import importlib
import os
import sys
import tempfile
import textwrap
from pathlib import Path

from harness.processes import spawner
from tally import Settings, Tally

NAMES = sorted(path.stem.removeprefix("truth_")
               for path in Path(__file__).parent.glob("truth_*.py"))
ROW = "  {:<44}{:>9}{:>9}{:>8}{:>7}"


def print_row(tally):
    print(ROW.format(tally.program, tally.compared, tally.equal, tally.marked.total(), tally.wrong),
          flush=True)


def print_details(tally):
    details = [f"marked, {count}: {marker}" for marker, count in tally.marked.most_common()]
    details += [f"the witness's fault, {count}: {fault}"
                for fault, count in tally.witness_faults.most_common()]
    details += tally.remarks + [f"WRONG: {example}" for example in tally.examples]
    for detail in details:
        print(textwrap.indent(detail, " " * 6), flush=True)


def run(name, settings):
    comparison = importlib.import_module(f"truth_{name}")
    print(comparison.__doc__.splitlines()[0], flush=True)
    with tempfile.TemporaryDirectory() as directory, spawner(directory) as spawn:
        for tally in comparison.compare(spawn, Path(directory), settings):
            print_row(tally)
            print_details(tally)
            yield tally


def total_of(tallies):
    total = Tally("All")
    for tally in tallies:
        total.equal += tally.equal
        total.marked += tally.marked
        total.wrong += tally.wrong
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--short", action="store_true", help="run only the part that CI runs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", metavar="TEXT",
                        help="run only the programs whose names have this in them")
    options = parser.parse_args()
    for name in set(options.names) - set(NAMES):
        parser.error(f"there is no comparison {name}; choose from {', '.join(NAMES)}")
    if os.geteuid() != 0:
        sys.exit("the comparisons load BPF programs; run them with sudo")

    settings = Settings(options.short, options.seed, options.only)
    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs, seed {settings.seed}")
    print(ROW.format("", "compared", "equal", "marked", "wrong"))
    tallies = [tally for name in options.names or NAMES for tally in run(name, settings)]
    if not tallies:
        sys.exit(f"no program has '{settings.only}' in its name")
    print()
    print_row(total_of(tallies))
    if failed := [tally.program for tally in tallies if tally.wrong or not tally.compared]:
        sys.exit(f"wrong stacks, or none at all: {', '.join(failed)}")


if __name__ == "__main__":
    main()
