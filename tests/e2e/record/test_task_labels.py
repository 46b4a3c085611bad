"""The label `task`: the name of the asyncio task that a thread was running."""
import pytest

from harness import pprof, timeline
from harness.builds import build_of
from harness.tools import DEBIAN_PYTHON, PROGRAMS, PYTHON_VERSIONS, STACKTAP, interpreter

PROGRAM = PROGRAMS / "objects/named_tasks.py"
VERSIONS = PYTHON_VERSIONS[PYTHON_VERSIONS.index("3.10"):]

each_loop = pytest.mark.parametrize("version, loop", [
    ("debian", "asyncio"),
    pytest.param("debian", "uvloop", marks=pytest.mark.full),
    *(pytest.param(version, "asyncio", marks=pytest.mark.full) for version in VERSIONS)])


@pytest.fixture
def record(stacktap, target):
    def run(version, scene, loop, *flags):
        process = target(interpreter(version), PROGRAM, scene, loop)
        recorder = stacktap.start_recording("-p", process.pid, "--frames", "python", *flags)
        output = process.finish(input="\n").stdout
        return stacktap.finish_recording(recorder), output.strip()
    return run


def check_kinds(profile, default_name, version="debian"):
    has_eager_tasks = build_of(interpreter(version)).release >= [3, 12]
    same = ("plain", "café", "задача", "🐍", "thrown", "before", "after", "subclass")
    expected = dict(zip(same, same)) | {
        "unnamed": default_name, "long": "x" * 256 + "...", "no task": None}
    for function, name in expected.items():
        assert profile.having(f"work:{function}").label_values("task") == {name}
    assert profile.having("work:eager").label_values("task") == (
        {"eager"} if has_eager_tasks else set())
    # The coroutines that an exception passes through are on the stack, though they do not run.
    profile.having("work:thrown").assert_share(0.9, lambda sample: sample.has(
        "<module>", "await_recovery", "recover"), at_least=5)


@each_loop
def test_every_kind_of_task_has_its_name(record, version, loop):
    check_kinds(*record(version, "kinds", loop), version)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["wall", "gil"])
def test_other_modes(record, mode):
    check_kinds(*record("debian", "kinds", "asyncio", "--mode", mode))


@pytest.mark.slow
@each_loop
def test_short_tasks_on_several_threads_are_never_confused_and_labels_are_bounded(
        record, version, loop):
    profile, _ = record(version, "churn_in_threads", loop)
    for function in ("odd", "even"):
        profile.having(function).assert_share(1, lambda sample: sample.labels.get(
            "task", "").partition("-")[0].partition(" ")[2] == function, at_least=50)
    for tid in profile.having("odd").label_values("tid"):
        names = profile.labelled(tid=tid).having("briefly").label_values("task")
        assert len({name[0] for name in names}) == 1


@pytest.mark.full
def test_a_label_is_found_while_other_threads_resize_the_dict_of_running_tasks(record):
    """Only 3.13 without the GIL has both. One sample in 350 meets a resize."""
    profile, _ = record("3.13t", "churn_in_threads", "asyncio", "-r", 9999)
    profile.having("briefly").assert_share(1, lambda sample: "task" in sample.labels, at_least=1000)


@pytest.mark.slow
def test_numbered_names_are_folded(record):
    profile, _ = record("debian", "churn_in_threads", "asyncio", "-r", 9999)
    names = {name for name in profile.label_values("task") if name and name.startswith("a odd-")}
    assert "a odd-*" in names and len(names) == 101


@each_loop
def test_a_task_that_blocked_before_the_recording(stacktap, target, tmp_path, version, loop):
    process = target(interpreter(version), PROGRAM, "blocked", loop)
    stacktap.run("record", "-p", process.pid, "--mode", "off-cpu", "-d", "300ms", "-r", 999,
                 "-o", "out.pb.gz")
    pprof.read(tmp_path / "out.pb.gz").having("blocked").assert_share(
        0.5, lambda sample: sample.labels.get("task") == "stuck")


@pytest.mark.slow
def test_a_timeline_shows_the_task(stacktap, tmp_path):
    stacktap.run("record", "-r", 999, "-o", "out.trace.json", "--", DEBIAN_PYTHON, PROGRAM, "kinds",
                 "asyncio", input="\n")
    assert {found.path[0] for slices in timeline.read(tmp_path / "out.trace.json").values()
            for found in slices if found.name == "work:plain"} == {"[task plain]"}


@pytest.mark.slow
@pytest.mark.parametrize("program, is_searched", [
    ((PROGRAMS / "spin.py", 0.1), False), ((PROGRAM, "kinds", "asyncio"), True)])
def test_only_a_process_with_asyncio_is_searched(stacktap, program, is_searched):
    result = stacktap.run("record", "-v", "-o", "out.pb.gz", "--", DEBIAN_PYTHON, *program,
                          input="\n")
    assert ("looking for asyncio" in result.stderr) == is_searched


@pytest.mark.vm_only
def test_on_older_kernels(guest, tmp_path):
    result = guest.run(STACKTAP, "record", "-o", "out.pb.gz", "--frames", "python", "--",
                       "sh", "-c", f"{DEBIAN_PYTHON} {PROGRAM} kinds asyncio </dev/null",
                       cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert pprof.read(tmp_path / "out.pb.gz").having("work:after").label_values("task") == {"after"}
