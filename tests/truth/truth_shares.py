"""Shares of time, against the kernel's CPU and wall clocks

Each program's time falls into parts, which the kernel's clocks measure while stacktap records. An
entry is one part's share of them all, and is equal if it is within 5 points. In the whole run, a
program's total is one more entry, equal if it is within 5%.
"""
import re
import subprocess
from collections import Counter
from dataclasses import dataclass

from harness.latency import seconds
from harness.shares import percentages, play, seconds_in
from harness.stacktap import Stacktap
from harness.steal import Steal
from harness.tools import DEBIAN_PYTHON, PROGRAMS
from tally import Tally

POINTS = 5
NOT_OBSERVED = "[not observed]"


@dataclass
class Measurement:
    """The seconds of each part, by the kernel and by the profile."""
    clocked: dict
    recorded: dict
    profile: object
    has_total: bool = True  # whether the parts are measured from end to end alike


def scene(name, beat):
    """A scene of shares.c, which reads its threads' clocks around each part."""
    def measure(bench, mode, rate, length):
        process = bench.spawn(bench.shares, name, beat, length)
        assert process.read_line() == "ready"
        recording = bench.stacktap.start_recording("-p", process.pid, "--children", "--mode", mode,
                                                   "-r", rate)
        clocked = play(process)[mode]
        process.finish(input="")
        profile = bench.stacktap.finish_recording(recording)
        return Measurement(clocked, seconds_in(profile, mode, clocked), profile)
    return measure


def python_functions(bench, mode, rate, length):
    profile = bench.record(mode, rate, DEBIAN_PYTHON, PROGRAMS / "split.py", length)
    shares = dict(map(str.split, profile.stdout.splitlines()[:3]))
    clocked = {name: float(share) * length for name, share in shares.items()}
    return Measurement(clocked, seconds_in(profile, mode, clocked), profile)


def seconds_by_label(profile, mode, label, part_of):
    times = Counter()
    for sample in profile.samples:
        if part := part_of.get(sample.labels.get(label)):
            times[part] += sample.values[mode] / 1e9
    return {part: times[part] for part in part_of.values()}


# `times` gives the CPU time of all children so far, as wait4 reported it.
SHORT_COMMANDS = """
measure() {
    began=$EPOCHREALTIME; "$@" >/dev/null & wait; ended=$EPOCHREALTIME
    echo "$1 $! $began $ended"; times
}
for ((round = 0; round < $1; round++)); do
    measure gzip -c numbers; measure sort numbers; measure uname; measure sleep 0.005
done
"""


def shell(bench, mode, rate, length):
    """Commands are told by their ids, since a child has the shell's name until its exec."""
    (bench.directory / "numbers").write_text("".join(f"{n * n}\n" for n in range(8000)))
    profile = bench.record(mode, rate, "env", "LC_ALL=C", "bash", "-c", SHORT_COMMANDS, "bash",
                           int(80 * length))
    clocked, names, cpu_before = Counter(), {}, 0
    lines = profile.stdout.splitlines()
    for command, children in zip(lines[::3], lines[2::3]):
        name, pid, began, ended = command.split()
        names[int(pid)] = name
        cpu = sum(60 * int(minutes) + float(rest)
                  for minutes, rest in re.findall(r"(\d+)m([\d.]+)s", children))
        clocked[name] += cpu - cpu_before if mode == "cpu" else float(ended) - float(began)
        cpu_before = cpu
    # The shell's wall clock also runs while it forks, and until it wakes from its wait.
    return Measurement(clocked, seconds_by_label(profile, mode, "pid", names), profile,
                       has_total=mode == "cpu")


def compiler(bench, mode, rate, length):
    """gcc's driver logs the CPU time of each pass, as wait4 reported it."""
    log = bench.directory / "passes"
    log.unlink(missing_ok=True)
    profile = bench.record(
        mode, rate, "sh", "-c", 'for _ in $(seq "$1"); do gcc -time=passes -g -pthread "$2"; done',
        "sh", int(12 * length), PROGRAMS / "shares.c")
    clocked = Counter()
    for user, system, program, *_ in map(str.split, log.read_text().splitlines()):
        clocked[program.rpartition("/")[2]] += float(user) + float(system)
    parts = {name: name for name in clocked} | {"ld": "collect2"}
    return Measurement(clocked, seconds_by_label(profile, mode, "process", parts), profile)


@dataclass
class Case:
    title: str
    measure: object
    modes: tuple
    rate: int
    length: float  # about its seconds of CPU time, or of sleep if it does nothing else


BOTH = ("cpu", "wall")

CASES = [
    Case("Halves of a 100 Hz beat", scene("halves", 100), BOTH, 100, 10),
    Case("A tenth of a 99 Hz beat", scene("sliver", 99), BOTH, 99, 10),
    Case("Halves of a 1 kHz beat", scene("halves", 1000), ("cpu",), 100, 10),
    # One of the sampler's two timers comes within 1% of this beat for a quarter of the time.
    Case("Halves of a 60 Hz beat", scene("halves", 60), ("cpu",), 97, 30),
    Case("Two sleeps in a 100 Hz beat", scene("naps", 100), ("wall",), 100, 10),
    Case("Work and sleep at 100 Hz", scene("pulse", 100), ("wall",), 100, 3),
    Case("Bursts", scene("bursts", 100), BOTH, 99, 15),
    Case("Threads of 2 and 5 ms", scene("threads", 100), BOTH, 100, 15),
    Case("Children of 2 and 5 ms", scene("processes", 100), BOTH, 100, 15),
    Case("Python functions", python_functions, ("cpu",), 99, 15),
    Case("bash with short commands", shell, BOTH, 99, 15),
    Case("gcc's passes", compiler, ("cpu",), 99, 15),
]

# At a high rate, so that chance cannot come near the limit in a short time.
SHORT_CASES = [
    Case("Halves of a 1 kHz beat", scene("halves", 1000), ("cpu",), 1000, 3),
    Case("Bursts", scene("bursts", 100), ("wall",), 999, 2),
    Case("Children of 2 and 5 ms", scene("processes", 100), ("cpu",), 999, 3),
    Case("bash with short commands", shell, ("cpu",), 999, 3),
]


class Bench:
    def __init__(self, spawn, directory):
        self.spawn, self.directory = spawn, directory
        self.stacktap = Stacktap(spawn, directory)
        self.shares = directory / "shares"
        subprocess.run(["gcc", "-O2", "-pthread", "-o", self.shares,
                        PROGRAMS / "shares.c"], check=True)

    def record(self, mode, rate, *command):
        return self.stacktap.record("--mode", mode, "-r", rate, "--", *command)


def judge(tally, description, error, stolen, unobserved):
    """All three are in percent of the program's time."""
    if error <= POINTS:
        tally.equal += 1
    elif error <= POINTS + stolen:
        tally.equal += 1
        tally.witness_faults["the CPU clock leaves out what a hypervisor took"] += 1
    elif error <= POINTS + stolen + unobserved:
        tally.marked[NOT_OBSERVED] += 1
    else:
        tally.add_wrong(description)


def compare_case(bench, name, case, mode, judges_total):
    tally, steal = Tally(name), Steal()
    found = case.measure(bench, mode, case.rate, case.length)
    clocked_total, recorded_total = sum(found.clocked.values()), sum(found.recorded.values())
    stolen = 100 * steal.seconds() / clocked_total if mode == "cpu" else 0
    unobserved = 100 * seconds(found.profile.having(NOT_OBSERVED), mode) / clocked_total

    clocked, recorded = percentages(found.clocked), percentages(found.recorded)
    errors = {part: abs(recorded[part] - share) for part, share in clocked.items()}
    figures = [f"{part} {recorded[part]:.1f}% for {share:.1f}%" for part, share in clocked.items()]
    for description, error in zip(figures, errors.values()):
        judge(tally, description, error, stolen, unobserved)

    total = f"{recorded_total:.2f} s for {clocked_total:.2f} s"
    if judges_total and found.has_total:
        judge(tally, total, abs(100 * recorded_total / clocked_total - 100), stolen, unobserved)
    tally.remarks = [f"at {case.rate} Hz: " + ", ".join(figures),
                     f"largest error {max(errors.values()):.1f} points; in all, {total}"]
    return tally


def compare(spawn, directory, settings):
    bench = Bench(spawn, directory)
    for case in SHORT_CASES if settings.short else CASES:
        for mode in case.modes:
            if settings.wants(name := f"{case.title}, {mode}"):
                yield compare_case(bench, name, case, mode, not settings.short)
