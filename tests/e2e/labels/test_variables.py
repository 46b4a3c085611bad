"""--label-from: every way in which Python keeps a value, and jobs that take turns."""
import importlib
import re
import sys

import pytest

from harness.tools import DEBIAN_PYTHON, PROGRAMS, interpreter
from harness.versions import versions

EXPRESSIONS = [f"--label-from=v={path}" for path in (
    "of_argument:value", "of_cell:value", "of_closure:value", "in_generator:value",
    "of_attribute:value.name", "of_default:value.kind", "of_key:value[the key]",
    "of_path:value[1][0].name['name']")]
JOB = "--label-from=job=handle:job.headers[name]"
FROM_3_8 = ("debian", "3.8", "3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")
WITH_LINKS = ("debian", "3.12", "3.13", "3.14", "3.14t", "3.15")


def python_of(version):
    return DEBIAN_PYTHON if version == "debian" else interpreter(version)


def number_in(sample, pattern):
    found = (re.fullmatch(pattern, name.rpartition(".")[2]) for name in sample.names("python"))
    return next((match[1] for match in found if match), None)


def assert_each_shape_has_its_label(profile, monkeypatch):
    monkeypatch.syspath_prepend(PROGRAMS)
    shapes = importlib.import_module("variables").SHAPES
    del sys.modules["variables"], sys.modules["common"]
    found = {}
    for sample in profile.having("work").samples:
        number = number_in(sample, r"shape_(\d+)")
        if number:
            found.setdefault(int(number), []).append(sample.labels.get("v"))
    for number, (label, *_) in enumerate(shapes):
        assert label in found[number] and set(found[number]) <= {label, None}, number
    assert "warning" not in profile.stderr


@versions(*FROM_3_8)
def test_each_shape_of_a_running_thread(stacktap, version, monkeypatch):
    profile = stacktap.record(*EXPRESSIONS, "--", python_of(version), PROGRAMS / "variables.py",
                              "burn")
    assert_each_shape_has_its_label(profile, monkeypatch)


@versions(*FROM_3_8)
def test_each_shape_of_a_sleeping_thread(stacktap, target, version, monkeypatch):
    process = target(python_of(version), PROGRAMS / "variables.py", "sleep")
    profile = stacktap.record("--mode", "wall", "-d", 0.3, *EXPRESSIONS, "-p", process.pid)
    assert_each_shape_has_its_label(profile, monkeypatch)


def record_jobs(stacktap, version, scene, *flags, seconds=0.8):
    """Check that no sample has another job's label, and that nearly all have their own."""
    profile = stacktap.record(JOB, *flags, "--", python_of(version), PROGRAMS / "interleaved.py",
                              scene, seconds)
    owned = profile.where(lambda sample: number_in(sample, r"(?:work|wait|sleep)_(\d+)"))
    for sample in owned.samples:
        own = "job-" + number_in(sample, r"(?:work|wait|sleep)_(\d+)")
        assert sample.labels.get("job", own) == own, sample
    owned.assert_share(0.9, lambda sample: "job" in sample.labels)
    assert not any("job" in sample.labels for sample in profile.having("work_unowned").samples)
    return profile


@versions("debian", "3.8", "3.14t")
@pytest.mark.parametrize("scene, mode", [("threads", "cpu"), ("threads", "wall"),
                                         ("asyncio", "cpu")])
def test_no_sample_has_the_label_of_another_job(stacktap, version, scene, mode):
    record_jobs(stacktap, version, scene, "--mode", mode)


@versions(*WITH_LINKS)
@pytest.mark.parametrize("scene, mode", [("children", "cpu"), ("pool", "wall")])
def test_the_label_follows_a_job(stacktap, version, scene, mode):
    record_jobs(stacktap, version, scene, "--mode", mode)


def test_a_task_of_no_job_or_of_two_has_no_label(stacktap):
    profile = record_jobs(stacktap, "debian", "unowned")
    unowned = profile.having("work_unowned").samples
    assert {sample.has("by_nobody.<locals>.after") for sample in unowned} == {True, False}
