"""watch: stalls of an event loop and of the GIL."""
import json
import os
import re
import signal

import pytest

from harness.tools import DEBIAN_PYTHON, PROGRAMS, interpreter
from harness.watching import events_of, names, start_watch

STALLS = PROGRAMS / "watch/stalls.py"
# Under emulation on a busy host, taking a stack can outlast the usual stall.
STALL_SECONDS = os.environ.get("STALL_SECONDS", 1.5)


@pytest.fixture
def stall(stacktap, target):
    """Return the one event of a stall, after comparing its length with the program's own."""
    def run(kind, *flags, python=DEBIAN_PYTHON):
        process = target(python, STALLS, kind, STALL_SECONDS)
        watch = start_watch(stacktap, process, "--on", "stall:700ms", "-f", "json", *flags)
        length = float(process.finish(0, "\n").stdout)
        result = watch.finish()
        print(result.stderr)
        [event] = events_of(result)
        assert event["seconds"] == pytest.approx(length, abs=0.3)
        assert (event["tid"], event["ongoing"]) == (process.pid, False)
        return event
    return run


@pytest.mark.parametrize("kind, function", [
    ("asyncio", "block"), ("busy", "spin"),
    pytest.param("uvloop", "block", marks=pytest.mark.full)])
def test_a_blocked_loop(stall, kind, function):
    event = stall(kind, "--frames", "python")
    assert event["stall"] == "loop"
    assert names(event)[-3:] == ["handler", "timed", function]


def test_the_locals_of_a_stall(stall):
    event = stall("asyncio", "--frames", "python", "--locals")
    assert event["frames"][-2]["locals"][0] == \
        {"name": "function", "value": "<function block>", "argument": True}


def test_a_held_gil(stall, some_python, monkeypatch):
    monkeypatch.setenv("PYTHON_GIL", "1")
    event = stall("gil", python=some_python)
    assert event["stall"] == "gil"
    assert names(event, "python")[-1] == "hold"
    assert "usleep" in names(event)


@pytest.mark.slow
def test_a_loop_that_hung_before_the_watch_and_stays_so(stacktap, target):
    process = target(DEBIAN_PYTHON, STALLS, "stuck", 0)
    watch = start_watch(stacktap, process, "--on", "stall:100ms", "-f", "json")
    event = json.loads(watch.read_line())
    assert event["ongoing"]
    assert names(event, "python")[-2:] == ["stuck", "wait_for_start"]
    process.finish(0, "\n")
    assert watch.finish().stdout == ""


def test_a_look_at_a_loop_leaves_other_events_their_frames(stacktap, target, tmp_path):
    """A loop is looked at with all frames, again and again, while calls come in."""
    process = target(DEBIAN_PYTHON, STALLS, "calling", 0.3)
    watch = start_watch(stacktap, process, "--on", "stall:20ms", "--on", "call:libc:usleep",
                        "--max-rate", 1000, "--frames", "python", "-f", "json", "-o", "events")
    process.finish(0, "\n")
    watch.finish()
    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    assert sum(names(event)[-1] == "call" for event in events) > 10
    assert {frame["kind"] for event in events for frame in event["frames"]} <= {"python", "marker"}


def test_a_stall_that_ends_unseen_is_owned_up_to(stacktap, target):
    process = target(DEBIAN_PYTHON, STALLS, "asyncio", 0.3)
    watch = start_watch(stacktap, process, "--on", "stall:200ms")
    watch.send_signal(signal.SIGSTOP)
    process.finish(0, "\n")
    watch.send_signal(signal.SIGCONT)
    assert f"process {process.pid} may have stalled for " in watch.finish().stderr


@pytest.mark.slow
def test_the_sum_of_repeats_gives_the_longest(stacktap, target):
    process = target(DEBIAN_PYTHON, STALLS, "twice", 0.7)
    watch = start_watch(stacktap, process, "--on", "stall:400ms", "--frames", "python")
    print(file=process.stdin, flush=True)
    assert watch.read_line().startswith("#1 stall: ")
    process.finish(0, "\n")
    longest = re.search(r"2 times #1, the longest as stall: .* (\d+) ms", watch.finish().stderr)
    assert int(longest[1]) >= 1400


@pytest.mark.full
def test_a_gil_that_cannot_be_timed_is_owned_up_to(stacktap):
    result = stacktap.run("watch", "--on", "stall:1s", "--", interpreter("3.6"),
                          PROGRAMS / "spin.py", 0.2)
    assert result.stderr.count("stalls of the GIL are not seen") == 1


def test_a_healthy_program(stacktap, target):
    process = target(DEBIAN_PYTHON, STALLS, "healthy", 1)
    watch = start_watch(stacktap, process, "--on", "stall:700ms")
    process.finish(0, "\n")
    assert watch.finish().stdout == ""
