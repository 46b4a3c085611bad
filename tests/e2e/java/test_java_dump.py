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
    """Give the process, and its lines on its threads."""
    def start(version, *flags):
        process = start_java(version, *flags, "Parked", compiled("java/parked.c", *jni_flags()))
        return process, [process.read_line() for _ in range(SCENES)]
    return start


def accounts_in(lines):
    """Return the JVM's account of each thread, outermost first."""
    return {name: frames[::-1] for name, *frames in map(str.split, lines)}


def as_the_jvm_does(thread):
    return [f"{frame['name']},{frame['file'].rpartition('/')[2]},{frame.get('line', 0)}"
            for frame in thread["frames"] if frame["kind"] == "java"]


def assert_frames_are_the_jvms(dumped, lines):
    """JDK 8 does not tell the kernel its threads' names, and later ones hide Thread.runWith."""
    found = [[frame for frame in as_the_jvm_does(thread) if "Thread.runWith" not in frame]
             for thread in dumped["threads"]]
    assert len(lines) == SCENES
    for name, frames in accounts_in(lines).items():
        assert frames in found, name
    assert [name for thread in dumped["threads"] if names(thread, "java")
            for name in names(thread, "marker")] == []


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("version", JDK_VERSIONS)
def test_each_thread_has_the_frames_that_the_jvm_reports(stacktap, start_parked, version, tier):
    process, lines = start_parked(version, *TIERS[tier])
    assert_frames_are_the_jvms(dump(stacktap, process.pid, "--frames", "all")[0], lines)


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
    process, lines = start_parked(21, *TIERS["C2"])
    expected = accounts_in(lines)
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
        return next((as_the_jvm_does(thread) for thread in dumped["threads"]
                     if "Generated.main" in names(thread, "java")), ["not yet"])

    runs = [start_java(version, "Generated"), start_java(version, "Generated", "others first")]
    wait_until(lambda: all("Unsafe.park" in parked_frames(run)[-1] for run in runs), "both park")
    first, second = map(parked_frames, runs)
    assert first == second
    assert "Generated$$Lambda.run,,0" in first
    assert any(frame.endswith("$Proxy.run,,0") for frame in first)
