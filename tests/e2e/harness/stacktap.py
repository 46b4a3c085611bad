"""Running the executable under test."""
import os

from harness import bpf_objects, pprof
from harness.compaction import Compaction
from harness.processes import wait_for_cpu_of_each, wait_until
from harness.tools import STACKTAP

RATE = 999
TIMERS_PER_CPU = 2
# For `under`. It runs a copy, since that root cannot enter a private home that holds the checkout.
IN_USER_NAMESPACE = ("sh", "-c", 'cp "$0" copy && exec unshare --user --map-root-user ./copy "$@"')


class Stacktap:
    """Keyword options go to Popen. `under` is a command to run stacktap with, such as unshare."""

    def __init__(self, spawn, directory):
        self._spawn = spawn
        self._output = directory / "recorded.pb.gz"
        self._compaction = Compaction()

    def start(self, *arguments, under=(), **options):
        return self._spawn(*under, STACKTAP, *arguments, **options)

    def run(self, *arguments, status=0, input=None, **options):
        return self.start(*arguments, **options).finish(status, input)

    def refuses(self, *arguments, status, **options):
        """Check that stacktap fails with one line on standard error alone, and return it."""
        result = self.run(*arguments, status=status, **options)
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr

    def start_record(self, *arguments, **options):
        return self.start("record", "-r", RATE, "-o", self._output, *arguments, **options)

    def start_recording(self, *arguments, **options):
        """Start `record` at RATE, and return the process once it is sampling."""
        process = self.start_record(*arguments, **options)
        wait_until(lambda: process.poll() is not None or is_sampling(process.pid),
                   "stacktap samples")
        return process

    def finish_recording(self, process, status=0):
        """Return the profile, with the run's output as its `stdout` and `stderr`."""
        result = process.finish(status)
        profile = pprof.read(self._output)
        self._compaction.excuse_samples(profile)
        profile.stored = self._output.read_bytes()
        self._output.unlink()
        profile.stdout, profile.stderr = result.stdout, result.stderr
        return profile

    def record(self, *arguments, status=0, **options):
        """Record until the target ends."""
        return self.finish_recording(self.start_recording(*arguments, **options), status)

    def record_while_running(self, pids, *arguments, cpu=0.3, status=0, **options):
        """Record until each of `pids` has used `cpu` more seconds of CPU time."""
        process = self.start_recording(*arguments, **options)
        wait_for_cpu_of_each(pids, cpu)
        process.terminate()
        return self.finish_recording(process, status)


def count_timers(pid):
    """Return to how many perf events a process has attached a BPF program."""
    return (sum("link_type:\tperf" in text for text in bpf_objects.descriptions(pid))
            or bpf_objects.count_attached_events(pid))


def is_sampling(pid):
    """The timers start one CPU after another, and a busy kernel can take long between two."""
    return count_timers(pid) >= TIMERS_PER_CPU * os.cpu_count()
