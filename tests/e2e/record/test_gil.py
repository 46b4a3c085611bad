"""--mode gil blames the holder, and --mode wall shows the threads that wait."""
import json
import os
import re

import pytest
from pytest import approx

from harness.latency import LATENCY, line_of, report_of, seconds, stop, tell, times_in
from harness.tools import DEBIAN_PYTHON, PYTHON_VERSIONS, interpreter

HOG = LATENCY / "hog.py"


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.fixture
def record_hog(stacktap, target):
    """Return the profile, and what the program measured itself."""
    def record(python, hold, mode="gil", *flags, **options):
        process = target(python, HOG, hold, **options)
        recording = stacktap.start_recording("-p", process.pid, "--mode", mode, *flags)
        tell(process)
        measured = json.loads(process.read_line())
        return stop(stacktap, recording), measured
    return record


@pytest.mark.parametrize("version, hold", [
    ("debian", "computes"), ("debian", "sleeps"), full("2.7", "sleeps"), full("3.13", "sleeps"),
    *(full(version, "computes") for version in PYTHON_VERSIONS)])
def test_the_holder_is_blamed(record_hog, version, hold):
    # That turns the GIL on in a free-threaded build.
    profile, measured = record_hog(interpreter(version), hold, env=os.environ | {"PYTHON_GIL": "1"})
    holder = profile.having("hog", hold)
    waited = seconds(profile, "gil_waited")

    assert seconds(holder, "gil_waited") >= 0.9 * waited, profile
    assert seconds(holder, "gil_held") == approx(measured["held"], rel=0.2)
    # The digester waits too, for at most as long as the GIL is held.
    assert 0.7 * measured["starved"] <= waited <= 1.2 * (measured["starved"] + measured["held"])
    assert seconds(profile.having("digest"), "gil_held") <= 0.1 * measured["held"]


def test_waiting_threads_are_in_state_gil(record_hog):
    profile, measured = record_hog(DEBIAN_PYTHON, "sleeps", "wall")
    starved = profile.labelled(thread="starved")
    waited = seconds(starved.labelled(state="gil"))

    # Between two tries for the GIL, a thread has to get a CPU.
    assert waited + seconds(starved.labelled(state="runnable")) == approx(measured["starved"],
                                                                          rel=0.15)
    assert seconds(starved.labelled(state="gil").having("starve")) >= 0.5 * waited
    assert waited >= 3 * seconds(starved.labelled(state="sleeping"))
    assert seconds(profile.having("sleeps").labelled(state="gil")) <= 0.05 * measured["held"]
    # It waits for an ordinary lock.
    assert seconds(profile.having("Thread.join").labelled(state="sleeping")) >= 0.5


def test_the_report_names_the_holder_and_those_that_waited(stacktap, record_hog, tmp_path):
    profile, measured = record_hog(DEBIAN_PYTHON, "sleeps")
    report = report_of(stacktap, profile, tmp_path)
    [longest], lines = list(report.values())[:2]
    holders, waiters = report["Threads that held it"], report["Threads that waited"]

    assert lines[1].endswith(f"sleeps ({line_of(HOG, 'usleep')})")
    assert times_in(lines[1]) == approx([seconds(profile.having("sleeps"), kind)
                                         for kind in ("gil_waited", "gil_held")], rel=0.05)
    assert "sleeping in clock_nanosleep < " in lines[2]
    assert "  hog (python3, tid " in holders[1]
    assert re.match(r'Longest hold of the GIL seen: \d+ ms, by thread \d+ "hog" in sleeps', longest)
    assert 0.03 <= times_in(longest)[0] <= 1.5 * measured["longest"]
    starved = [times_in(line)[0] for line in waiters if line.endswith('"starved"')]
    assert len(starved) == 3 and sum(starved) == approx(measured["starved"], rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["debian", full("2.7")])
def test_holds_in_one_place_are_not_joined(stacktap, record_hog, tmp_path, version):
    """The GIL is free for 2 ms at a time, which few of these ticks see."""
    profile, measured = record_hog(interpreter(version), "sleeps", "gil", "-r", 67)
    [longest] = list(report_of(stacktap, profile, tmp_path).values())[0]
    assert '"hog" in sleeps' in longest
    # A hold of 60 ms spans four ticks, of which two are enough for this.
    assert 0.015 <= times_in(longest)[0] <= 1.5 * measured["longest"]


@pytest.fixture
def record_holds(stacktap, target, tmp_path):
    """Return the longest hold that is claimed, 0 for none, and the true one."""
    def record(version, scene, *flags, parked=0):
        process = target(interpreter(version), LATENCY / "holds.py", scene, parked,
                         env=os.environ | {"PYTHON_GIL": "1"})
        recording = stacktap.start_recording("-p", process.pid, "--mode", "gil", *flags)
        tell(process)
        longest = float(process.read_line())
        profile = stop(stacktap, recording)
        header = list(report_of(stacktap, profile, tmp_path).values())[0]
        claims = [times_in(line)[0] for line in header if line.startswith("Longest hold")]
        return sum(claims), longest
    return record


@pytest.mark.slow
@pytest.mark.parametrize("version, scene, parked", [
    ("debian", "naps", 0), ("debian", "naps", 1000), ("debian", "lends", 0),
    full("3.12", "lends", 0), full("3.6", "lends", 0)])
def test_short_holds_are_not_joined(record_holds, version, scene, parked):
    claimed, longest = record_holds(version, scene, "-r", 99, parked=parked)
    assert claimed <= longest + 0.001


@pytest.mark.slow
@pytest.mark.parametrize("version", ["debian", *(
    full(version) for version in PYTHON_VERSIONS if version not in ("2.7", "3.6"))])
def test_a_long_hold_is_found_without_waiters(record_holds, version):
    claimed, longest = record_holds(version, "keeps")
    # The claim is cut wherever the thread was not seen for 0.1 s.
    assert 0.05 <= claimed <= longest + 0.001


def test_holds_without_waiters_are_reported(stacktap):
    text = stacktap.run("record", "--mode", "gil", "-o", "-", "--", DEBIAN_PYTHON,
                        LATENCY.parent / "spin.py", 0.2).stdout
    assert "No thread was seen waiting for the GIL" in text
    assert re.search(r"\n +0 ms +\d.* (inner|burn) \(programs/", text)


@pytest.mark.full
@pytest.mark.parametrize("version", [name for name in PYTHON_VERSIONS if name.endswith("t")])
def test_a_free_threaded_target_gets_a_clear_message(stacktap, target, version):
    process = target(interpreter(version), LATENCY / "parked.py", 1)
    message = stacktap.refuses("record", "--mode", "gil", "-p", process.pid, status=1)
    assert "free-threaded" in message and "GIL off" in message and "--mode wall" in message

    profile = stacktap.record("--mode", "gil", "--", interpreter(version),
                              LATENCY.parent / "spin.py", 0.2)
    assert not profile.having("inner").samples
    assert "free-threaded Python, and ran with the GIL off" in profile.stderr
