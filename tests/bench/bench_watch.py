"""The cost of an event: the CPU time that `watch` adds to an operation of a Python program"""
from harness.stacktap import Stacktap
from harness.tools import DEBIAN_PYTHON, PROGRAMS
from harness.watching import start_watch

CASES = [
    ("a call, only counted", "call", ("--on", "call:libc:getppid", "--max-rate", 1)),
    ("a call, with its stack", "call", ("--on", "call:libc:getppid", "--max-rate", 100000)),
    ("a signal, with its stack", "signal", ("--on", "signal:USR1", "--max-rate", 100000)),
    ("a raise, only counted", "raise", ("--on", "raise", "--max-rate", 1)),
    ("a raise of another type", "raise", ("--on", "raise:OSError")),
    ("a raise, with its stack", "raise 100", ("--on", "raise", "--max-rate", 100000)),
    ("a raise, with its stack and locals", "raise 100",
     ("--on", "raise", "--max-rate", 100000, "--locals")),
    ("uncaught: a raise that is caught", "raise", ("--on", "uncaught")),
    ("stall: a poll", "poll", ("--on", "stall:1s")),
    ("stall: any other system call", "call", ("--on", "stall:1s")),
]


def cost(workload, operation):
    print(f"{operation}\n" * 3, end="", file=workload.stdin, flush=True)
    return min(float(workload.read_line()) for _ in range(3))


def measure(spawn, directory):
    stacktap = Stacktap(spawn, directory)
    workload = spawn(DEBIAN_PYTHON, PROGRAMS / "watch/costs.py")
    workload.read_line()
    for title, operation, flags in CASES:
        alone = cost(workload, operation)
        # With `crash` the ring is large enough for every stack of a burst.
        watch = start_watch(stacktap, workload, "--on", "crash", *flags, "-o", "events.pb.gz")
        yield title, (cost(workload, operation) - alone) / 1000, "us"
        watch.terminate()
        summary = watch.finish().stderr
        assert "a raise, with" not in title or "skipped" not in summary, summary
