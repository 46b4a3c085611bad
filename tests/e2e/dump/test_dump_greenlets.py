"""dump --tasks on greenlets, against the frames that the library itself gives."""
import json
import re

import pytest

from harness.architecture import is_in_call
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS, conda_prefix

PARKED = PROGRAMS / "objects/parked.py"
# Debian has greenlet 2.0 on 3.11. The others are on 3.9, 3.10, 3.12, 3.14 and 3.14t.
BUILDS = ["debian", "greenlet-1", "greenlet-3.0", "web", "greenlet", "greenlet-t"]
pytestmark = pytest.mark.full


def python_of(build):
    return DEBIAN_PYTHON if build == "debian" else conda_prefix(build) / "bin/python"


@pytest.fixture
def parked(target):
    def start(build, kind):
        pid = target(python_of(build), PARKED, kind).pid
        wait_until(lambda: is_in_call(pid, "read", 0), "the program has blocked")
        return pid
    return start


def tasks_of(stacktap, pid, *flags):
    [process] = json.loads(stacktap.run("dump", "--tasks", "-f", "json", *flags, pid).stdout)[
        "processes"]
    return process, {task["name"]: task for task in process["tasks"]}


def expected_in(directory):
    return json.loads((directory / "expected.json").read_text())["expected"]


def as_the_program_puts_it(tasks):
    return {name: {"frames": [[frame["name"], frame["line"]] for frame in task["frames"]],
                   "waiters": sorted(waiter["name"] for waiter in task["awaited_by"])}
            for name, task in tasks.items()}


@pytest.mark.parametrize("build", BUILDS)
def test_parked_greenlets_have_their_own_frames(stacktap, parked, tmp_path, build):
    process, tasks = tasks_of(stacktap, parked(build, "plain"))
    assert len(tasks) == len(process["tasks"]) and "tasks_incomplete" not in process
    assert {task["kind"] for task in tasks.values()} == {"greenlet"}
    runner = tasks.pop("runner")
    assert (runner["state"], runner["frames"]) == ("running", [])
    assert {task["state"] for task in tasks.values()} == {"waiting"}
    assert as_the_program_puts_it(tasks) == expected_in(tmp_path)


@pytest.mark.parametrize("build", ["debian", "web"])
def test_gevents_greenlets_have_waiters_and_locals(stacktap, parked, tmp_path, build):
    _, tasks = tasks_of(stacktap, parked(build, "gevent"), "--locals")
    tasks.pop("Hub")
    assert as_the_program_puts_it(tasks) == expected_in(tmp_path)
    for order in range(3):
        assert {"name": "order", "value": str(order), "argument": True} \
            in tasks[f"stuck-{order}"]["frames"][-1]["locals"]


def test_the_text_leads_with_the_programs_own_lines(stacktap, parked):
    text = stacktap.run("dump", "--tasks", parked("web", "gevent")).stdout
    line = PARKED.read_text().splitlines().index("        connections.acquire()") + 1
    assert re.match(rf"Process .*, 7 tasks\).*\n\nTasks that wait in .*\n"
                    rf"(.*\n)? +3  objects/parked.py:{line} +in .*checkout: connections.acquire",
                    text)
    assert text.index("3 greenlets") < text.index('Greenlet "Hub"')


@pytest.mark.parametrize("build", BUILDS)
def test_no_greenlet_gets_anothers_frames_while_they_switch(stacktap, target, build):
    pid = target(python_of(build), PARKED, "switching").pid
    allowed = {"red": ["live", "red", "crimson", "park"], "blue": ["live", "blue", "navy", "park"]}
    seen = set()

    def has_seen_enough():
        for task in tasks_of(stacktap, pid)[0]["tasks"]:
            if task["name"] in allowed and task["frames"]:
                assert [frame["name"] for frame in task["frames"]] == allowed[task["name"]]
                seen.add(task["name"])
        return len(seen) == len(allowed)
    for _ in range(4):
        seen.clear()
        wait_until(has_seen_enough, "both kinds of greenlet were read")


def test_a_greenlet_that_is_too_deep_loses_its_outer_frames(stacktap, parked):
    frames = tasks_of(stacktap, parked("web", "plain"), "--max-depth", 20)[1]["deep"]["frames"]
    assert [frame["name"] for frame in frames] == \
        ["[truncated: python depth]", *["descend"] * 19, "park"]


def test_a_dump_of_an_idle_loop_names_the_flag(stacktap, target):
    pid = target(python_of("web"), PARKED, "idle").pid
    wait_until(lambda: "add --tasks" in stacktap.run("dump", pid).stderr, "the flag is named")
    result = stacktap.run("dump", "--tasks", pid)
    assert "--tasks" not in result.stderr
    assert '3 greenlets: waiting\n(all named "Greenlet")' in result.stdout
