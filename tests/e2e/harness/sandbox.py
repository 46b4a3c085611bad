"""A PID namespace of a test's own, in which `-a` sees only what the test started."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness.processes import wait_until
from harness.stacktap import is_sampling


def child_of(pid):
    """Wait for a process to have a child, and return the first one's id."""
    def find():
        return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    return int(wait_until(find, f"process {pid} has a child")[0])


def ids_of(pid):
    """Return a process's ids, from the test's own namespace inwards."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return [int(id) for line in lines if line.startswith("NSpid:") for id in line.split()[1:]]


class Sandbox:
    def __init__(self, spawn, stacktap):
        self._spawn, self._stacktap = spawn, stacktap
        holder = spawn("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                       "echo ready; read never")
        assert holder.read_line() == "ready"
        self.init_pid = child_of(holder.pid)
        self.enter = ("nsenter", "--target", self.init_pid, "--pid", "--mount", "--wd")

    def target(self, *command, **options):
        """Start a program that prints "ready". Its ids are `outer_pid` and `inner_pid`."""
        process = self._spawn(*self.enter, *command, **options)
        assert process.read_line() == "ready"
        process.outer_pid = child_of(process.pid)
        process.inner_pid = ids_of(process.outer_pid)[1]
        return process

    def run(self, *command, **options):
        return self._spawn(*self.enter, *command, **options).finish()

    @contextlib.contextmanager
    def recording(self, *arguments, under=()):
        """Record during a `with` block. After it, the value has a `profile`."""
        with recording_under(self._stacktap, (*self.enter, *under), *arguments) as process:
            yield process


@contextlib.contextmanager
def recording_under(stacktap, wrapper, *arguments):
    """Record during a `with` block, as the child of a wrapper that forks."""
    process = stacktap.start_record(*arguments, under=wrapper)
    process.outer_pid = child_of(process.pid)
    wait_until(lambda: process.poll() is not None or is_sampling(process.outer_pid),
               "stacktap samples")
    yield process
    if process.poll() is None:
        os.kill(process.outer_pid, signal.SIGTERM)
    process.profile = stacktap.finish_recording(process)
