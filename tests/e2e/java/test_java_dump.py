"""A JVM's dump has the frames that the JVM itself reports."""
import re

import pytest

from harness.dumps import dump, names, threads_of
from harness.java import JDK_VERSIONS, jni_flags
from harness.processes import wait_until

pytestmark = pytest.mark.full

TIERS = {"interpreted": ("-Xint",), "C1": ("-Xbatch", "-XX:TieredStopAtLevel=1"),
         "C2": ("-Xbatch", "-XX:-TieredCompilation")}
SCENES = 5


@pytest.fixture
def start_parked(start_java, compiled):
    """Give the process, and the JVM's account of each thread, outermost first."""
    def start(version, *flags):
        process = start_java(version, *flags, "Parked", compiled("java/parked.c", *jni_flags()))
        lines = [process.read_line().split() for _ in range(SCENES)]
        return process, {name: frames[::-1] for name, *frames in lines}
    return start


def as_the_jvm_does(thread):
    return [f"{frame['name']},{frame['file'].rpartition('/')[2]},{frame.get('line', 0)}"
            for frame in thread["frames"] if frame["kind"] == "java"]


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("version", JDK_VERSIONS)
def test_each_thread_has_the_frames_that_the_jvm_reports(stacktap, start_parked, version, tier):
    process, expected = start_parked(version, *TIERS[tier])
    [dumped] = dump(stacktap, process.pid, "--frames", "all")
    # JDK 8 does not tell the kernel its threads' names.
    found = [as_the_jvm_does(thread) for thread in dumped["threads"]]
    for name, frames in expected.items():
        # The JVM hides this one from its own traces.
        assert frames in [[frame for frame in each if "Thread.runWith" not in frame]
                          for each in found], name
    assert [name for thread in dumped["threads"] for name in names(thread, "marker")] == []


@pytest.mark.parametrize("tier", ["interpreted", "C2"])
def test_jni_and_the_kernel_are_in_their_places(stacktap, start_parked, tier):
    process, _ = start_parked(25, *TIERS[tier])
    frames = threads_of(stacktap, process.pid)["jni"]["frames"]
    stack = " ".join(f"{frame['kind']}:{frame['name']}" for frame in frames)
    assert re.fullmatch(
        r"java:Parked\$Scene.run java:Parked\$1.play java:Parked.throughC "
        r"native:Java_Parked_throughC native:call_back java:Parked\$Scene.rest "
        r"java:\S+LockSupport.park java:\S+Unsafe.park native:Unsafe_Park( native:\S+)+"
        r"( kernel:\S+)+", stack), stack
    assert frames[6]["file"] == "java/util/concurrent/locks/LockSupport.java"


def test_wall_time_has_the_frames_of_parked_threads(stacktap, start_parked):
    process, expected = start_parked(21, *TIERS["C2"])
    profile = stacktap.record("-p", process.pid, "--mode", "wall", "-r", 49, "-d", "0.5")
    # One that waits for a monitor wakes now and then, to look at it.
    del expected["blocked"]
    for name, frames in expected.items():
        assert {tuple(sample.names("java")) for sample in profile.labelled(thread=name).samples} \
            == {tuple(frame.partition(",")[0] for frame in frames)}


@pytest.mark.parametrize("version", JDK_VERSIONS)
def test_generated_classes_have_the_same_names_in_every_run(stacktap, start_java, version):
    def parked_frames(process):
        [dumped] = dump(stacktap, process.pid)
        return next(as_the_jvm_does(thread) for thread in dumped["threads"]
                    if "Generated.main" in names(thread, "java"))

    runs = [start_java(version, "Generated"), start_java(version, "Generated", "others first")]
    wait_until(lambda: all("Unsafe.park" in parked_frames(run)[-1] for run in runs), "both park")
    first, second = map(parked_frames, runs)
    assert first == second
    assert "Generated$$Lambda.run,,0" in first
    assert any(frame.endswith("$Proxy.run,,0") for frame in first)
