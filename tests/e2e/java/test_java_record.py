"""The samples of a JVM are whole, named and never wrong."""
import re

import pytest

from harness.java import JDK_VERSIONS, jdk_home, library_sources
from harness.pprof import is_whole, of_kind

pytestmark = pytest.mark.full

VIRTUAL_THREAD = "[truncated: virtual thread]"


def with_stacks(profile):
    """At this rate a busy machine can fill the ring while stacktap first reads a JVM's code."""
    return profile.where(lambda sample: not sample.has("[truncated: overload]"))


def share_named(profile):
    named = sum(sample.weight * len(sample.names("java")) for sample in profile.samples)
    unknown = sum(sample.weight * sample.names().count("[unknown]") for sample in profile.samples)
    return named / (named + unknown)


@pytest.mark.parametrize("version", JDK_VERSIONS)
def test_javac_from_its_start(stacktap, tmp_path, version):
    """The last samples are read after its end, and on a loaded machine those are many."""
    profile = stacktap.record("--", jdk_home(version) / "bin/javac", "-nowarn", "-d", tmp_path,
                              *library_sources(tmp_path).iterdir())
    compiling = with_stacks(profile).having(of_kind("java"))
    compiling.assert_share(0.9, lambda sample: is_whole(sample) and sample.has("JavaMain"))
    compiling.assert_share(0.5, lambda sample: sample.has(
        "com.sun.tools.javac.Main.main", "com.sun.tools.javac.main.JavaCompiler.compile"))
    assert share_named(compiling) > 0.98
    assert "warning" not in profile.stderr


@pytest.mark.parametrize("collector", ["G1", "Z", "Shenandoah"])
def test_javac_at_work(stacktap, start_java, tmp_path, collector):
    pid = start_java(25, f"-XX:+Use{collector}GC", "Compiling", library_sources(tmp_path)).pid
    profile = with_stacks(stacktap.record_while_running([pid], "-p", pid, cpu=3))
    profile = profile.labelled(thread="java")
    profile.assert_share(0.95, lambda sample: is_whole(sample) and sample.has("Compiling.main"))
    assert share_named(profile) > 0.98


def test_frame_pointers_are_advised_against(stacktap, start_java):
    pid = start_java(21, "-Djdk.virtualThreadScheduler.parallelism=2", "Virtual").pid
    profile = stacktap.record_while_running([pid], "-p", pid, "--unwind", "fp")
    assert "end in [JIT code]; for Java or Node use --unwind tables" in profile.stderr


def digits_in(sample):
    """Return the digit of Churn's guest and that of the method that it calls, as far as known."""
    names = " ".join(sample.names("java"))
    return re.findall(r"Guest\d+(\d)\.applyAsLong", names), re.findall(r"Churn\.digit(\d)", names)


NOT_INLINED = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Churn::digit*",
               "-XX:CompileCommand=dontinline,Guest*::*")
CHURNS = {
    "compiled": ("-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=3m"),
    # With few names, a class is often replaced by another and then by its like again.
    "interpreted": ("-XX:CompileCommand=exclude,Guest*::*", "-Dnames=3"),
    # Then most reads find a class that has been unloaded, and the remains of all look alike.
    "resting": ("-XX:CompileCommand=exclude,Guest*::*", "-Dnames=2", "-Drest=20"),
}


@pytest.mark.parametrize("version, churn", [
    (version, churn) for version in JDK_VERSIONS for churn in CHURNS])
def test_code_that_is_replaced_never_gets_its_successors_name(stacktap, start_java, version, churn):
    pid = start_java(version, "-XX:+UseSerialGC", *NOT_INLINED, *CHURNS[churn], "Churn", 1).pid
    profile = stacktap.record_while_running([pid], "-p", pid, cpu=1.5)
    in_guests = profile.where(lambda sample: digits_in(sample)[1])
    in_guests.assert_share(1, lambda sample: digits_in(sample)[0] in ([], digits_in(sample)[1]))
    in_guests.assert_share(1, lambda sample: digits_in(sample)[0] or sample.names("marker"))


def test_code_that_stays_keeps_its_names_between_unloadings(stacktap, start_java):
    pid = start_java(21, *NOT_INLINED, "Churn", 300).pid
    profile = stacktap.record_while_running([pid], "-p", pid, cpu=2)
    profile.where(lambda sample: digits_in(sample)[1]).assert_share(
        0.6, lambda sample: digits_in(sample)[0] == digits_in(sample)[1] and is_whole(sample))


@pytest.mark.parametrize("version", [21, 25])
def test_virtual_threads(stacktap, start_java, version):
    pid = start_java(version, "-Djdk.virtualThreadScheduler.parallelism=2", "Virtual").pid
    profile = stacktap.record_while_running([pid], "-p", pid, cpu=1)
    profile.having("Virtual.stay").assert_share(
        0.95, lambda sample: is_whole(sample) and sample.has(
            "java.util.concurrent.ForkJoinWorkerThread.run", "java.lang.VirtualThread.run",
            "Virtual.stay", "Virtual.spin"))
    profile.having("Virtual.resume").assert_share(0.95, lambda sample: sample.names()[0]
                                                  == VIRTUAL_THREAD and sample.has("Virtual.spin"))
