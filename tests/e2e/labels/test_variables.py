"""--label-from: every way in which Python keeps a value, and jobs that take turns."""
import importlib
import re
import sys

import pytest

from harness import pprof
from harness.agent import Agent
from harness.processes import wait_for_cpu
from harness.tools import DEBIAN_PYTHON, PROGRAMS, interpreter
from harness.versions import versions

EXPRESSIONS = [f"--label-from=v={path}" for path in (
    "of_argument:value", "of_cell:value", "of_closure:value", "in_generator:value",
    "of_attribute:value.name", "of_default:value.kind", "of_key:value[the key]",
    "of_path:value[1][0].name['name']")]
JOB = "--label-from=job=handle:job.headers[name]"
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
FROM_3_8 = ("debian", "3.8", "3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")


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


@versions("debian", "3.8", "3.12", "3.14t", "3.15")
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
    for part in owned, owned.labelled(state="running") if "wall" in flags else owned:
        part.assert_share(0.9, lambda sample: "job" in sample.labels)
    assert not any("job" in sample.labels for sample in profile.having("work_unowned").samples)
    return profile


@versions("debian", "3.8", "3.14t")
@pytest.mark.parametrize("scene, mode", [("threads", "cpu"), ("threads", "wall"),
                                         ("asyncio", "cpu")])
def test_no_sample_has_the_label_of_another_job(stacktap, version, scene, mode):
    record_jobs(stacktap, version, scene, "--mode", mode)


@versions("debian", "3.8", "3.9", "3.10", "3.12", "3.13", "3.14t", "3.15")
@pytest.mark.parametrize("scene", ["children", "pool"])
def test_the_label_follows_a_job(stacktap, version, scene):
    """Wall mode has samples from BPF, of sleeping threads and of suspended tasks."""
    profile = record_jobs(stacktap, version, scene, "--mode", "wall", "--tasks")
    waits = profile.labelled(state="awaiting" if scene == "children" else "sleeping")
    assert any("job" in sample.labels for sample in waits.samples)


def test_a_sleeping_job_gets_its_label_once_it_is_awaited(stacktap):
    profile = stacktap.record("--mode", "wall", "-r", 99, "--label-from", "job=handle:name", "--",
                              DEBIAN_PYTHON, PROGRAMS / "awaited_late.py")
    assert "late" in profile.having("sleep_in_pool").label_values("job")


def test_a_task_of_no_job_or_of_two_has_no_label(stacktap):
    profile = record_jobs(stacktap, "debian", "unowned")
    unowned = profile.having("work_unowned").samples
    assert {sample.has("by_nobody.<locals>.after") for sample in unowned} == {True, False}


@pytest.mark.guests("5.10", "6.1", "arm64", ci=())
def test_older_kernels(guest, tmp_path):
    result = guest.run(guest.stacktap, "record", "-o", "out.pb.gz", JOB, "--requests", "--",
                       "python3", PROGRAMS / "interleaved.py", "children", 3, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    profile = pprof.read(tmp_path / "out.pb.gz")
    pairs = {(sample.labels["job"], number_in(sample, r"work_(\d+)"))
             for sample in profile.samples if "job" in sample.labels}
    assert {job == f"job-{number}" for job, number in pairs if number} == {True}


@pytest.mark.guests("5.10", "arm64", ci=())
def test_suspended_tasks_on_other_machines(guest, tmp_path):
    result = guest.run(guest.stacktap, "record", "-o", "out.pb.gz", JOB, "--mode", "wall",
                       "--tasks", "--", "python3", PROGRAMS / "interleaved.py", "children", 10,
                       cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    tasks = pprof.read(tmp_path / "out.pb.gz").labelled(state="awaiting")
    pairs = {(sample.labels["job"], number_in(sample, r"wait_(\d+)"))
             for sample in tasks.having("[task]", "step").samples if "job" in sample.labels}
    assert {job == f"job-{number}" for job, number in pairs if number} == {True}, pairs


def test_what_cannot_be_meant_is_refused(stacktap, absent_pid):
    def refusal(*flags):
        return stacktap.refuses("record", "-p", absent_pid, *flags, status=2)
    assert "expected ']' at column 8 of 'a=f:x[k'" in refusal("--label-from", "a=f:x[k")
    assert "'thread', at column 1, is taken" in refusal("--label-from", "thread=f:x")
    assert re.search("no label 'jbo'.*, job", refusal(JOB, "--where", "jbo=1"))


def test_what_never_matched_is_a_warning(stacktap):
    profile = stacktap.record(JOB, "--label-from", "a=absent:x", "--label-from", "b=handle:job.no",
                              "--requests", "--", DEBIAN_PYTHON, PROGRAMS / "interleaved.py",
                              "threads", 0.2)
    absent, barren, requests = re.findall("warning: (.*)", profile.stderr)
    assert "'a=absent:x' matched no sample: none was in a function absent" in absent
    assert "'b=handle:job.no' matched no sample: some were in handle" in barren
    assert requests.startswith("--requests matched no sample")


def test_a_stored_profile_is_asked_by_the_users_label(stacktap, tmp_path):
    (tmp_path / "jobs.pb.gz").write_bytes(record_jobs(stacktap, "debian", "asyncio").stored)
    folded = stacktap.run("convert", "jobs.pb.gz", "-f", "folded", "--where", "job~^job-1",
                          "--group-by", "job").stdout
    pairs = re.findall(r"^\[job job-(\d+)\].*;work_(\d+) ", folded, re.MULTILINE)
    assert pairs and all(job == work and job[0] == "1" for job, work in pairs)


def test_a_value_stays_text_in_the_report(stacktap):
    report = stacktap.run("record", "--label-from", "request=of_argument:value", "-r", 999, "-o",
                          "-", "--", DEBIAN_PYTHON, PROGRAMS / "variables.py", "burn").stdout
    assert "é<b>" in report and "\x1b" not in report


@pytest.fixture
def jobs(spawn):
    process = spawn(DEBIAN_PYTHON, PROGRAMS / "interleaved.py", "asyncio", 1000)
    wait_for_cpu(process.pid, 0.2)
    return process


def test_top_groups_by_the_label(stacktap, jobs):
    top = stacktap.start("top", "-p", jobs.pid, "-r", 999, "--interval", "100ms", "--window", "60s",
                         JOB, "--group-by", "job")
    while not re.search(r" job-\d+ ", top.read_line()):
        pass


def test_serve_answers_and_pushes_with_the_labels(stacktap, jobs, store):
    stores = [store(kind).start() for kind in ("pyroscope", "parca", "otlp")]
    agent = Agent(stacktap, "-p", jobs.pid, JOB, "--label-from=request=handle:job.headers[host]",
                  *(flag for each in stores for flag in each.flags))
    pulled = agent.profile("seconds=1&where=job~-1&where=request=here")
    assert {sample.labels["job"][:5] for sample in pulled.samples} == {"job-1"}
    assert agent.get("/debug/pprof/profile?seconds=1&where=jbo=1").status == 400
    agent.stop()
    sums = [each.sums_by(CPU, "request", "job") for each in stores]
    assert sums[0] == sums[1] == sums[2]
    assert {("here", sample.labels["job"]) for sample in pulled.samples} <= sums[0].keys()
