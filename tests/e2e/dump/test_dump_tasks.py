"""dump --tasks: other awaitables and tasks, locals, profiles, and running out of time."""
import json
import re
import signal
import time
from pathlib import Path

import pytest

from harness import pprof
from harness.architecture import is_in_call
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS, PYTHON_VERSIONS, interpreter

OBJECTS = PROGRAMS / "objects"
VERSIONS = ["debian", *(pytest.param(version, marks=pytest.mark.full)
                        for version in PYTHON_VERSIONS[PYTHON_VERSIONS.index("3.12"):])]


@pytest.fixture
def blocked(target):
    def start(python, program, *arguments):
        pid = target(python, OBJECTS / program, *arguments).pid
        wait_until(lambda: is_in_call(pid, "read", 0), "the program has blocked")
        return pid
    return start


def process_in(result):
    [process] = json.loads(result.stdout)["processes"]
    return process


def dumped(stacktap, *arguments):
    return process_in(stacktap.run("dump", "--tasks", "-f", "json", *arguments))


def check_chains(stacktap, pid, tmp_path):
    process = dumped(stacktap, pid)
    assert {task["name"]: {
        "state": task["state"], "waiters": [waiter["name"] for waiter in task["awaited_by"]],
        "chain": [re.sub(r"[\w.]*coroutine\]", "CYTHON]",
                         frame.get("qualname", frame["name"])) for frame in task["frames"]],
    } for task in process["tasks"]} == \
        json.loads((tmp_path / "expected.json").read_text())["expected"]
    return process


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("tasks", ["c", "python",
                                   pytest.param("without-c", marks=pytest.mark.slow)])
def test_chains_behind_opaque_awaitables(stacktap, blocked, tmp_path, version, tasks):
    process = check_chains(stacktap, blocked(interpreter(version), "wrapped.py", tasks), tmp_path)
    assert "tasks_incomplete" not in process


@pytest.mark.full
def test_a_coroutine_of_cythons_is_marked(stacktap, blocked, tmp_path):
    check_chains(stacktap, blocked(DEBIAN_PYTHON, "wrapped.py", "uvloop"), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_a_task_of_an_unknown_class_is_owned_up_to(stacktap, blocked, tmp_path, version):
    pid = blocked(interpreter(version), "wrapped.py", "c", "stranger")
    assert check_chains(stacktap, pid, tmp_path)["tasks_incomplete"]
    result = stacktap.run("dump", "--tasks", pid)
    assert re.search(r"at least \d+ tasks; tasks of a class", result.stdout)
    assert "tasks of a class" in result.stderr


@pytest.mark.parametrize("version", VERSIONS)
def test_locals(stacktap, blocked, version):
    pid = blocked(interpreter(version), "many_tasks.py", 3)
    tasks = {task["name"]: {frame["name"]: [tuple(local.values()) for local in frame["locals"]]
                            for frame in task["frames"]}
             for task in dumped(stacktap, "--locals", "--exclude-symbol", "sleep", pid)["tasks"]}
    assert tasks.pop("fresh") == {"serve": [("number", "-1", True), ("kind", "'odd'", True)]}
    assert tasks == {"Task-1": {}} | {f"job {number}": {
        "serve": [("number", str(number), True), ("kind", "'even'", True),
                  ("path", f"'/items/{number}'", False)],
        "nap": [("seconds", "1000000.0", True)]} for number in range(3)}

    text = stacktap.run("dump", "--tasks", "--locals", pid).stdout
    assert re.search(r'Task "job 2": .*\n.* in serve\n.*\n +argument number = 2\n', text)
    assert "/items/" not in stacktap.run("dump", "--tasks", "-f", "json", pid).stdout


def test_profiles_count_tasks(stacktap, blocked, tmp_path):
    pid = blocked(DEBIAN_PYTHON, "many_tasks.py", 3)
    result = stacktap.run("dump", "--tasks", "--locals", "--frames", "python", "-f", "folded", pid)
    stacks = re.sub(r" \(.*?\)", "", result.stdout).splitlines()
    assert stacks[1:] == ["[task];serve 1", "[task];serve;nap;sleep 3"]
    assert stacks[0].endswith(";main;hold 1")
    assert "no room for locals" in result.stderr

    stacktap.run("dump", "--tasks", "-o", "dump.pprof", pid)
    profile = pprof.read(tmp_path / "dump.pprof")
    assert [profile.total(kind) for kind in ("threads", "tasks", "stacks")] == [1, 4, 5]
    assert profile.labelled(state="awaiting", pid=pid).label_values("task") == \
        {"job 0", "job 1", "job 2"}


@pytest.mark.slow
def test_max_depth_cures_a_chain_that_is_cut(stacktap, blocked):
    pid = blocked(DEBIAN_PYTHON, "awaiting.py", "asyncio", 0)
    for depth, last in (50, "[truncated: python depth]"), (200, "sleep"):
        result = stacktap.run("dump", "--tasks", "-f", "json", "--max-depth", depth, pid)
        [deep] = [task for task in process_in(result)["tasks"] if task["name"] == "deep"]
        assert deep["frames"][-1]["name"] == last
        assert ("raise --max-depth" in result.stderr) == (depth == 50)


def worker_ticks(pid):
    """The most CPU time that one of the threads has used, other than the first."""
    try:
        return max((sum(map(int, (thread / "stat").read_text().rpartition(")")[2].split()[11:13]))
                    for thread in Path(f"/proc/{pid}/task").iterdir() if thread.name != str(pid)),
                   default=0)
    except OSError:
        return 0


@pytest.mark.slow
@pytest.mark.unsanitized
def test_out_of_time_it_gives_the_tasks_so_far(stacktap, blocked, tmp_path):
    count, allowed_seconds = 99_000, 20
    pid = blocked(DEBIAN_PYTHON, "many_tasks.py", count)
    dump = stacktap.start("dump", "--tasks", "-o", "late.json", pid)
    wait_until(lambda: worker_ticks(dump.pid) >= 120 or dump.poll() is not None,
               "it has listed the tasks and is reading them")
    dump.send_signal(signal.SIGSTOP)
    stopped_at = time.monotonic()
    wait_until(lambda: time.monotonic() - stopped_at > allowed_seconds, "its time is up")
    dump.send_signal(signal.SIGCONT)

    assert "reading tasks ran out of time" in dump.finish().stderr
    [process] = json.loads((tmp_path / "late.json").read_text())["processes"]
    assert process["tasks_incomplete"] and "tasks_error" not in process
    assert "reading tasks ran out of time" in process["tasks_warnings"]
    assert process["threads"][0]["frames"] and 0 < len(process["tasks"]) < count
    assert {tuple(frame["name"] for frame in task["frames"]) for task in process["tasks"]
            if task["name"].startswith("job")} == {("serve", "nap", "sleep")}
