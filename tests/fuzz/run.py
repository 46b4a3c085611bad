"""Runs the fuzz targets in turn, each until it has had an amount of CPU time.

usage: run.py BUILD SECONDS [TARGET...]
"""
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

# A busy machine gives less than this in CPU time, so a target may need many rounds.
ROUND_SECONDS = 60


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_fuzzer(folder, target, *arguments, **environment):
    """Return the log."""
    return subprocess.run([folder / "fuzzer", *arguments], stderr=subprocess.PIPE, text=True,
                          errors="replace", stdin=subprocess.DEVNULL, check=True,
                          env=os.environ | environment | {"FUZZ_TARGET": target}).stderr


def fuzz(folder, target, seconds):
    seeds, corpus = folder / "seeds" / target, folder / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    run_fuzzer(folder, target, *seeds.iterdir(), FUZZ_EXPECT_VALID="1")
    start, executions = cpu_of_children(), 0
    while (used := cpu_of_children() - start) < seconds:
        log = run_fuzzer(folder, target, corpus, seeds, "-print_final_stats=1", "-timeout=60",
                         f"-max_total_time={min(ROUND_SECONDS, int(seconds - used) + 1)}",
                         f"-artifact_prefix={folder}/{target}-")
        executions += int(re.search(r"number_of_executed_units: (\d+)", log)[1])
    edges = re.findall(r" cov: (\d+)", log)[-1]
    print(f"  FUZZ     {target}: {executions} inputs in {used:.0f} s of CPU time reached {edges} "
          "edges", flush=True)


def main():
    folder = Path(sys.argv[1]) / "fuzz"
    failed = []
    for target in sys.argv[3:] or sorted(path.name for path in (folder / "seeds").iterdir()):
        try:
            fuzz(folder, target, float(sys.argv[2]))
        except subprocess.CalledProcessError as failure:
            print(f"{failure.stderr[-6000:]}\n  FAILED   {target}", flush=True)
            failed.append(target)
    if failed:
        sys.exit(f"failed: {' '.join(failed)}. Once a fault is fixed, keep its input in "
                 "tests/fuzz/inputs/TARGET/")


main()
