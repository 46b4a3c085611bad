"""Real programs: each profiler's own CPU time, and stacktap's memory and time to a result

gunicorn has one worker, to which the profilers attach, and one client that never rests.
"""
import contextlib
import http.client
import socket
import threading
import time

from fleet import megabytes
from harness.tools import DEBIAN_PYTHON, PROGRAMS
from profilers import Austin, NativePySpy, NonblockingPySpy, Perf, PySpy, Stacktap

KINDS = Stacktap, PySpy, NonblockingPySpy, NativePySpy, Austin, Perf
WINDOW_SECONDS = 1
LONG_SECONDS = 10


@contextlib.contextmanager
def sandwich(spawn):
    target = spawn(DEBIAN_PYTHON, PROGRAMS / "sandwich.py", 1e6)
    time.sleep(0.2)
    yield target.pid
    target.end()


@contextlib.contextmanager
def pytorch(spawn):
    target = spawn(DEBIAN_PYTHON, PROGRAMS / "real/training.py")
    assert target.read_line() == "ready"
    yield target.pid
    target.end()


@contextlib.contextmanager
def django(spawn):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        master = spawn(DEBIAN_PYTHON, "-m", "gunicorn", f"--bind=fd://{listener.fileno()}",
                       "shop:application", cwd=PROGRAMS / "real", pass_fds=[listener.fileno()])

    def fetch(path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read()

    def load():
        while not over.is_set():
            fetch("/total")
            fetch("/catalogue")

    over = threading.Event()
    client = threading.Thread(target=load, daemon=True)
    client.start()
    yield int(fetch("/worker"))
    over.set()
    client.join()
    master.end()


def own_cpu(workload, spawn, directory):
    with workload(spawn) as pid:
        for rate in 99, 999:
            for kind in KINDS:
                with kind(spawn, directory, pid, rate) as profiler:
                    before = profiler.cpu_ns()
                    time.sleep(WINDOW_SECONDS)
                    used = (profiler.cpu_ns() - before) / 1e9 / WINDOW_SECONDS
                yield f"{workload.__name__}, {rate} Hz: {kind.name}: own CPU", 100 * used, "%"


def finishing_seconds(kind, spawn, directory, pid):
    with kind(spawn, directory, pid, 999) as profiler:
        time.sleep(LONG_SECONDS)
        memory = megabytes(profiler.process.pid)
        stopped = time.monotonic()
    if kind is Perf:
        stopped = time.monotonic()
        profiler.stacks()
    return time.monotonic() - stopped, memory


def measure(spawn, directory):
    for workload in sandwich, pytorch, django:
        yield from own_cpu(workload, spawn, directory)

    with pytorch(spawn) as pid:
        ours, memory = finishing_seconds(Stacktap, spawn, directory, pid)
        theirs, _ = finishing_seconds(Perf, spawn, directory, pid)
    yield "pytorch: stacktap's memory with BPF maps (goal: at most 64)", memory, "MB"
    yield "pytorch, 10 s: stacktap, from the end to the file", ours, "s"
    yield "pytorch, 10 s: perf script", theirs, "s"
    yield "the first against the second (goal: at most 1)", ours / theirs, "x"
