"""Thread names, locals and asyncio tasks, read from real interpreters by tools/object_probe.c.

Before running this file alone: make build/object_probe build/object_probe-asan
"""
import ast
import json
import shutil
import subprocess

import pytest

from harness.architecture import is_in_call
from harness.processes import wait_until
from harness.sanitizers import IS_SANITIZED
from harness.tools import PROGRAMS, PYTHON_VERSIONS, STACKTAP, interpreter

OBJECTS = PROGRAMS / "objects"
WITH_TASKS = PYTHON_VERSIONS[PYTHON_VERSIONS.index("3.11"):]


def interpreters(*versions):
    return pytest.mark.parametrize("version", ["debian", *(
        pytest.param(version, marks=pytest.mark.full) for version in ("debug", *versions))])


class Subject:
    """A process that has printed "ready" and then blocked on its standard input."""

    def __init__(self, process, directory, probe):
        self.pid, self.probe = process.pid, STACKTAP.with_name(probe)
        wait_until(lambda: is_in_call(self.pid, "read", 0), "the program has blocked")
        if (directory / "expected.json").exists():
            told = json.loads((directory / "expected.json").read_text())
            self.ident, self.expected = told["ident"], told["expected"]

    def read(self, *words):
        output = json.loads(subprocess.check_output([self.probe, str(self.pid), *map(str, words)]))
        self.reads = output["reads"]
        return output["result"]


@pytest.fixture
def subject(request, target, tmp_path):
    """The quick suite builds nothing under the sanitizers."""
    is_quick = not any(request.node.get_closest_marker(name) for name in ("full", "slow"))
    probe = "object_probe" if is_quick and not IS_SANITIZED else "object_probe-asan"

    def start(version, *arguments):
        path = shutil.which("python3-dbg") if version == "debug" else interpreter(version)
        return Subject(target(path, *arguments), tmp_path, probe)
    return start


def blocked_after(statement):
    return "-S", "-c", f"import os, sys\n{statement}\nos.write(1, b'ready\\n')\nos.read(0, 1)"


def by_name(tasks):
    return sorted((task | {"waiters": sorted(task["waiters"])} for task in tasks),
                  key=lambda task: task["name"])


@interpreters(*PYTHON_VERSIONS)
def test_thread_names(subject, version):
    process = subject(version, OBJECTS / "named_threads.py", 3)
    assert sorted(process.read("names")) == sorted(process.expected)
    assert len(process.expected) == 18


def test_samples_carry_the_names_of_their_threads(stacktap, target, python):
    process = target(python, OBJECTS / "busy_threads.py")
    profile = stacktap.record_while_running([process.pid], "-p", process.pid)
    for function, name in (("first", "longer than the kernel's fifteen bytes"),
                           ("second", "рабочий поток 🐍"), ("main", "MainThread")):
        samples = [sample for sample in profile.samples if function in sample.names("python")]
        assert {sample.labels["thread"] for sample in samples} == {name}


@pytest.mark.slow
def test_a_thousand_thread_names_take_few_reads(subject):
    process = subject("debian", OBJECTS / "named_threads.py", 1000)
    assert sorted(process.read("names")) == sorted(process.expected)
    assert process.reads < 12 * 1000


def test_there_are_no_names_without_threading(subject):
    process = subject("debian", *blocked_after("assert 'threading' not in sys.modules"))
    assert process.read("names") == []


@interpreters(*PYTHON_VERSIONS)
def test_locals_are_what_repr_gives(subject, version):
    process = subject(version, OBJECTS / "values.py", "sweep")
    frames = process.read("locals", process.ident)
    assert {"values", "arguments", "closure", "others", "limits"} < set(process.expected)
    for function, expected in process.expected.items():
        assert {name: rest for name, *rest in frames[function]} == expected, function
    assert [name for name, *_ in frames["arguments"][:5]] == [
        "positional", "captured", "default", "rest", "options"]


def check_list_of_tasks(process):
    found = process.read("tasks")
    assert by_name(found.pop("tasks")) == by_name(process.expected)
    assert found == {"flaws": 0}


def check_tasks(process):
    check_list_of_tasks(process)
    assert process.read("running", process.ident) == "main"
    assert process.reads <= 30


@interpreters(*WITH_TASKS)
def test_tasks(subject, version):
    check_tasks(subject(version, OBJECTS / "awaiting.py", "asyncio", 0))


@interpreters("3.8", "3.9", "3.10")
def test_tasks_whose_frames_are_objects(subject, version):
    check_list_of_tasks(subject(version, OBJECTS / "awaiting.py", "asyncio", 0))


@pytest.mark.full
def test_tasks_under_uvloop(subject):
    check_tasks(subject("debian", OBJECTS / "awaiting.py", "uvloop", 0))


@pytest.mark.slow
def test_thousands_of_tasks(subject):
    check_tasks(subject("debian", OBJECTS / "awaiting.py", "asyncio", 3000))


@interpreters(*WITH_TASKS)
def test_a_task_runs_on_its_own_thread_only(subject, version):
    process = subject(version, "-c", f"""if True:
        import asyncio, sys, threading
        sys.path.append({str(OBJECTS)!r})
        from stage import hold
        async def block():
            asyncio.current_task().set_name("elsewhere")
            started.set()
            threading.Event().wait()
        started = threading.Event()
        other = threading.Thread(target=asyncio.run, args=(block(),))
        other.start()
        started.wait()
        hold(other.ident)""")
    assert process.read("running", process.ident) is None
    assert process.read("running", process.expected) == "elsewhere"


@pytest.mark.parametrize("version, statement, reason", [
    ("debian", "pass", "has not imported asyncio"),
    pytest.param("3.7", "import asyncio", "from Python 3.8 on", marks=pytest.mark.full),
])
def test_why_there_are_no_tasks(subject, version, statement, reason):
    assert reason in subject(version, *blocked_after(statement)).read("tasks")


@pytest.mark.slow
@interpreters("3.14t")
def test_nothing_false_is_read_from_a_busy_process(subject, version):
    process = subject(version, OBJECTS / "churn.py")
    for _ in range(5):
        for ident, name in process.read("names"):
            assert name in ("new", str(ident))
        for task in process.read("tasks")["tasks"]:
            if task["name"] in ("left", "right"):
                chain = [task["name"], task["name"] + "_twin", "sleep", "__sleep0"]
                assert [frame[0] for frame in task["frames"]] in ([], chain[:1], chain)
        for _, _, text in process.read("locals", process.ident)["watched"][:2]:
            if "<" not in text and "..." not in text:
                value = ast.literal_eval(text)
                pairs = value.items() if isinstance(value, dict) else value
                assert all(str(number) == spelled for number, spelled in pairs)


@pytest.mark.slow
@pytest.mark.parametrize("version, command", [
    ("debian", ["values.py"]),
    ("debian", ["awaiting.py", "asyncio", 0]),
    ("debian", ["wrapped.py", "python"]),
    pytest.param("debian", ["parked.py", "gevent"], marks=pytest.mark.full),
    pytest.param("2.7", ["values.py"], marks=pytest.mark.full),
    pytest.param("3.8", ["named_threads.py", 0], marks=pytest.mark.full),
    pytest.param("3.14t", ["awaiting.py", "asyncio", 0], marks=pytest.mark.full),
])
def test_memory_that_lies_upsets_no_sanitizer(subject, version, command):
    process = subject(version, OBJECTS / command[0], *command[1:])
    assert process.read("damage", process.ident) >= 4
