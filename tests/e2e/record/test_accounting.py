"""Under overload, recorded and lost samples still add up to the kernel's CPU time."""
import signal
from pathlib import Path

import pytest

from harness.processes import exact_cpu_seconds, wait_for_cpu, wait_until
from harness.steal import Steal
from harness.tools import DEBIAN_PYTHON, PROGRAMS

SMALLEST_RING = ("--max-stack-bytes", "64K")


def cpu_while_stopped(process):
    """Stop the process, and return the scheduler's count of its CPU time in nanoseconds."""
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: "State:\tT" in Path(f"/proc/{process.pid}/status").read_text(), "it stops")
    return exact_cpu_seconds(process.pid) * 1e9


def held_up(process):
    process.send_signal(signal.SIGUSR1)
    return int(process.read_line())


@pytest.mark.quick("4999-cpu-True")
@pytest.mark.parametrize("rate, mode, is_stopped", [
    (4999, "cpu", True), (10000, "cpu", False), (4999, "wall", True)])
def test_totals_match_the_kernels(stacktap, target, rate, mode, is_stopped):
    process = target(DEBIAN_PYTHON, PROGRAMS / "held_up.py")
    held_before = held_up(process)
    before = cpu_while_stopped(process)
    recording = stacktap.start_recording("-p", process.pid, "-r", rate, "--mode", mode,
                                         *SMALLEST_RING)
    if is_stopped:
        recording.send_signal(signal.SIGSTOP)
    steal = Steal()
    process.send_signal(signal.SIGCONT)
    wait_for_cpu(process.pid, 1.5)
    used = cpu_while_stopped(process) - before
    stolen = steal.seconds() * 1e9
    recording.send_signal(signal.SIGCONT)
    recording.terminate()
    profile = stacktap.finish_recording(recording)
    process.send_signal(signal.SIGCONT)
    held = held_up(process) - held_before

    running = profile.labelled(state="running") if mode == "wall" else profile
    # No timer fires on a CPU that is held up, while wall time goes by the kernel's own count.
    unsampled = held if mode == "cpu" else 0
    assert 0.98 * (used - unsampled) <= running.total(mode) <= 1.02 * used + stolen
    if is_stopped:
        assert "[lost]; lower --rate" in profile.stderr
        assert running.having("[truncated: overload]", "inner").samples
