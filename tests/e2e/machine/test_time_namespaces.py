"""A time namespace shifts the clocks that a process reads, but not those of the kernel."""
import json
import subprocess
import time
from datetime import datetime

import pytest
from pytest import approx

from harness import timeline
from harness.latency import LATENCY, seconds, tell
from harness.processes import read_until, wait_for_cpu, wait_until
from harness.stacktap import is_sampling
from harness.tools import DEBIAN_PYTHON, PROGRAMS
from harness.watching import events_of, names

pytestmark = pytest.mark.slow


@pytest.fixture(params=["ahead", "behind"])
def shifted(request):
    """The words that run a command in a namespace. Behind, the clocks have only just started."""
    offset = 100000 if request.param == "ahead" else -int(time.monotonic())
    return DEBIAN_PYTHON, PROGRAMS / "machine/shift_clocks.py", offset


def test_wall_time_of_threads_children_and_an_exec(stacktap, shifted):
    profile = stacktap.record("--mode", "wall", "--", DEBIAN_PYTHON, LATENCY / "relay.py",
                              status=7, under=shifted)
    for function, slept in map(str.split, profile.stdout.splitlines()):
        assert seconds(profile.having(function)) == approx(float(slept), rel=0.25), function
    assert seconds(profile.labelled(state="running").having("<module>")) >= 0.2


def test_mappings_come_before_their_samples(stacktap, shifted, compiled):
    profile = stacktap.record("--", "sh", "-c", '"$@"; true', "sh", compiled("shares.c"),
                              "halves", 100, 0.3, under=shifted, stdin=subprocess.DEVNULL)
    profile.labelled(process="shares").assert_share(0.95, lambda sample: sample.has("main"))


@pytest.mark.parametrize("who", ["stacktap", "target"])
def test_a_timeline_has_the_times_that_the_program_saw(stacktap, target, shifted, tmp_path, who):
    process = target(*(shifted if who == "target" else ()), DEBIAN_PYTHON, PROGRAMS / "phases.py")
    path = tmp_path / "out.trace.json"
    recorder = stacktap.start("record", "-r", 999, "-p", process.pid, "-o", path,
                              under=shifted if who == "stacktap" else ())
    wait_until(lambda: is_sampling(recorder.pid), "stacktap samples")
    tell(process)
    [(start, end)] = [times for name, *times in json.loads(process.read_line()) if name == "second"]
    recorder.terminate()
    recorder.finish()

    origin = int(json.loads(path.read_text())["otherData"]["startUnixNanoseconds"])
    shown = [found for found in timeline.read(path)[process.pid] if found.name == "second"]
    assert origin + shown[0].start == approx(start, abs=0.5e9)
    assert origin + shown[-1].end == approx(end, abs=0.5e9)


def start_watch(stacktap, shifted, process, rule):
    watch = stacktap.start("watch", "-p", process.pid, "--on", rule, "-f", "json", under=shifted)
    read_until(watch.stderr.fileno(), b"Ctrl-C ends it\n")
    return watch


def test_an_event_has_the_time_of_day(stacktap, target, shifted):
    process = target(DEBIAN_PYTHON, LATENCY / "parked.py", 0)
    watch = start_watch(stacktap, shifted, process, "signal:TERM")
    before = time.time()
    process.terminate()
    [event] = events_of(watch.finish())
    assert before - 1 <= datetime.fromisoformat(event["time"]).timestamp() <= time.time() + 1


def test_a_stall_has_its_length(stacktap, target, shifted):
    process = target(DEBIAN_PYTHON, PROGRAMS / "watch/stalls.py", "asyncio", 1.5)
    watch = start_watch(stacktap, shifted, process, "stall:700ms")
    length = float(process.finish(0, "\n").stdout)
    [event] = events_of(watch.finish())
    assert event["seconds"] == approx(length, abs=0.3)
    assert names(event, "python")[-1] == "block"


def test_a_dump_of_a_running_thread(stacktap, target, shifted, compiled):
    process = target(compiled("shares.c"), "halves", 100, 100)
    tell(process)
    wait_for_cpu(process.pid, 0.05)
    assert " main" in stacktap.run("dump", process.pid, under=shifted).stdout
