"""The profilers that are compared, behind one interface. Each is asked for CPU time."""
import re
import signal
import subprocess
import time
from collections import Counter

from costs import cpu_nanoseconds, program_nanoseconds
from harness.tools import STACKTAP, conda_prefix, interpreter

# None of the others says when it has begun, and all have within this time.
SETTLING_SECONDS = 0.6


class Profiler:
    """Attach one with `with Profiler(...)`. Afterwards stacks() counts tuples of names."""
    bpf_program = None

    def __init__(self, spawn, directory, pid, rate):
        self.pid, self.rate, self.output = pid, rate, directory / "profile"
        self._spawn = spawn

    def __enter__(self):
        self.output.unlink(missing_ok=True)
        self.process = self._spawn(*self.command())
        time.sleep(SETTLING_SECONDS)
        assert self.process.poll() is None, self.process.stderr.read()
        return self

    def __exit__(self, *_):
        self.stop()
        self.said, self.complained = self.process.communicate(timeout=120)

    def stop(self):
        self.process.send_signal(signal.SIGINT)

    def cpu_ns(self):
        return cpu_nanoseconds(self.process.pid)

    def kernel_ns(self):
        return program_nanoseconds(self.process.pid)[self.bpf_program] if self.bpf_program else 0

    def stacks(self):
        counts = Counter()
        for line in self.output.read_text(errors="replace").splitlines():
            stack, _, count = line.rpartition(" ")
            if stack and not line.startswith("#"):
                counts[tuple(map(self.function, stack.split(";")))] += self.samples_in(count)
        return counts

    def function(self, frame):
        return frame.partition(" (")[0]

    def samples_in(self, count):
        return int(count)


class Stacktap(Profiler):
    name = "stacktap"
    bpf_program = "on_cpu_clock"

    def command(self):
        return (STACKTAP, "record", "-p", self.pid, "--children", "-r", self.rate, "-f", "folded",
                "-o", self.output)


class PySpy(Profiler):
    name = "py-spy"
    flags = ()

    def command(self):
        return (conda_prefix("py-spy") / "bin/py-spy", "record", "-p", self.pid, "-r", self.rate,
                "-f", "raw", "-o", self.output, *self.flags)


class NonblockingPySpy(PySpy):
    name = "py-spy --nonblocking"
    flags = ("--nonblocking",)


class NativePySpy(PySpy):
    name = "py-spy --native"
    flags = ("--native",)


class Austin(Profiler):
    name = "Austin"

    def command(self):
        return (conda_prefix("austin") / "bin/austin", "--sleepless", "-i", 1_000_000 // self.rate,
                "-o", self.output, "-p", self.pid)

    def function(self, frame):
        return frame.split(":")[-2] if frame.count(":") >= 2 else frame

    def samples_in(self, count):
        return 1  # The number is the time since the last.


class StandardLibrary(Profiler):
    """It reads only its own version of Python."""
    name = "profiling.sampling"

    def command(self):
        return (interpreter("3.15"), "-m", "profiling.sampling", "attach", "--all-threads",
                "--mode", "cpu", "-r", self.rate, "--collapsed", "-o", self.output, self.pid)

    function = Austin.function


class Perf(Profiler):
    name = "perf"
    call_graph = "dwarf"

    def command(self):
        return ("perf", "record", "--quiet", "--no-buildid-cache", "-e", "cpu-clock", "-F",
                self.rate, "--call-graph", self.call_graph, "-p", self.pid, "-o", self.output)

    def stacks(self):
        command = "perf", "script", "--no-inline", "-F", "ip,sym", "-i", self.output
        script = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return Counter(tuple(reversed(re.findall(r"^\s*[0-9a-f]+ (.*)$", sample, re.MULTILINE)))
                       for sample in script.strip("\n").split("\n\n"))


class FramePointerPerf(Perf):
    name = "perf -g"
    call_graph = "fp"


class EmptyProgram(Profiler):
    name = "floor: empty program"
    bpf_program = "on_floor_clock"
    reads = 0

    def command(self):
        return STACKTAP.with_name("floors"), self.pid, self.rate, self.reads

    def stop(self):
        """It ends with its standard input."""

    def stacks(self):
        return Counter({(): int(self.said)})


def reading_program(frame_count):
    return type("ReadingProgram", (EmptyProgram,),
                {"name": "floor: a read per frame", "reads": frame_count})


def python_peers(version):
    """Return the other profilers of Python that can read that version."""
    if version == "3.15":
        return [StandardLibrary]
    return [PySpy, NonblockingPySpy, NativePySpy] + [Austin] * (version != "3.14")
