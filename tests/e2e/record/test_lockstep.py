"""A program that beats at the sampling rate gets its true shares, and its true total."""
import signal

import pytest
from pytest import approx

from harness.latency import stop
from harness.shares import percentages, play, record_scene, seconds_in
from harness.steal import Steal

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("scene, beat, mode", [
    ("halves", 1000, "cpu"), ("halves", 2000, "cpu"), ("sliver", 1000, "cpu"),
    ("halves", 1000, "wall")])
def test_shares_of_a_beat(stacktap, target, compiled, scene, beat, mode):
    process = target(compiled("shares.c"), scene, beat, 2.5)
    clocked, recorded = record_scene(stacktap, process, mode, 1000)
    assert percentages(recorded) == approx(percentages(clocked), abs=5)


def test_the_timers_need_no_tending(stacktap, target, compiled):
    """A caller of the library may leave a recording alone for long, too."""
    process = target(compiled("shares.c"), "halves", 1000, 2.5)
    recording = stacktap.start_recording("-p", process.pid, "-r", 1000, "--max-stack-bytes", "8M")
    recording.send_signal(signal.SIGSTOP)
    steal = Steal()
    clocked = play(process)["cpu"]
    recording.send_signal(signal.SIGCONT)
    recorded = seconds_in(stop(stacktap, recording), "cpu", clocked)

    assert percentages(recorded) == approx(percentages(clocked), abs=5)
    assert sum(recorded.values()) == steal.approx(sum(clocked.values()), rel=0.08)
