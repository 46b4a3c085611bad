"""What `dump` prints, and for which processes."""
import json
import os
import re

import pytest

from harness.architecture import SYSTEM_CALL_ENTRY
from harness.builds import build_of
from harness.dumps import DUMPED, dump, names, start_hung, threads_of, tids_of, wait_until_still
from harness.processes import wait_for_cpu
from harness.sandbox import Sandbox
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP, interpreter

NOBODY = 65534
BLOCKS = 'import os\ndef wait():\n    os.write(1, b"ready\\n") and os.read(0, 1)  # {}\nwait()\n'


@pytest.fixture
def hung(target):
    return start_hung(target)


def told_by(process, directory):
    return json.loads((directory / f"expected-{process.pid}.json").read_text())


def stack_under(heading, text):
    return re.search(heading + r".*\n((?:  .*\n)*)", text)[1]


def test_frames_are_those_of_extract_stack(stacktap, target, python, tmp_path):
    process = start_hung(target, python)
    [dumped] = dump(stacktap, process.pid)
    threads = {thread["name"]: thread for thread in dumped["threads"]}

    assert dumped["python"] == build_of(python).version
    for name, told in told_by(process, tmp_path).items():
        assert [[frame["file"], frame["line"], frame["name"]] for frame in threads[name]["frames"]
                if frame["kind"] == "python"] == told["frames"]
        assert not names(threads[name], "marker")
        assert threads[name].get("gil") == (None if build_of(python).is_free_threaded
                                            else "released")


def test_text_is_that_of_format_stack(stacktap, hung, tmp_path):
    text = stacktap.run("dump", "--frames", "python", "--no-group", hung.pid).stdout
    for name, told in told_by(hung, tmp_path).items():
        assert stack_under(f'Thread \\d+ "{name}":', text) == told["text"]
    assert "[Previous line repeated 4 more times]" in text


def test_the_json_contract(stacktap, hung):
    [process] = dump(stacktap, hung.pid)
    assert (process["pid"], process["command"]) == (hung.pid, " ".join(hung.args))
    assert [thread["tid"] for thread in process["threads"]] == tids_of(hung.pid)

    [debit] = [thread for thread in process["threads"] if thread["name"] == "debit"]
    kinds = "".join(frame["kind"][0] for frame in debit["frames"])
    assert re.fullmatch("p+n+k+", kinds) and debit["state"] == "sleeping"
    for wanted in ({"kind": "python", "name": "transfer", "qualname": "Account.transfer",
                    "file": str(DUMPED / "hung.py")}, {"kind": "native", "module": "libc.so.6"},
                   {"kind": "kernel", "name": SYSTEM_CALL_ENTRY}):
        assert any(wanted.items() <= frame.items() for frame in debit["frames"])


def test_identical_stacks_are_printed_once_and_the_rarest_first(stacktap, target):
    pids = [start_hung(target, workers=workers).pid for workers in (60, 40)]
    text = stacktap.run("dump", *pids).stdout
    assert re.findall(r"\n\n(\d+) threads of 2 processes", text) == ["2", "4", "100"]
    assert text.count(", in transfer\n") == 1

    text = stacktap.run("dump", "--no-group", *pids).stdout
    listed = re.findall(r"^Thread (\d+) ", text, re.MULTILINE)
    assert sorted(map(int, listed)) == sorted(tids_of(pids[0]) + tids_of(pids[1]))
    assert text.count(", in block_on\n") == 104


@pytest.mark.parametrize("variables, is_coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour(stacktap, hung, terminal, variables, is_coloured):
    stacktap.start("dump", hung.pid, env=os.environ | variables, **terminal.streams)
    assert ("\x1b[" in terminal.read_until("frames of the wait]")) == is_coloured


@pytest.mark.parametrize("contents", [
    BLOCKS.format("café").encode("utf-8-sig"),
    ("# -*- coding: latin-1 -*-\n" + BLOCKS.format("café")).encode("latin-1"),
    BLOCKS.format("café").replace("\n", "\r\n").encode(),
], ids=["byte-order mark", "Latin-1", "CRLF"])
def test_source_lines_by_a_relative_path(stacktap, target, tmp_path, contents):
    (tmp_path / "job.py").write_bytes(contents)
    process = target(DEBIAN_PYTHON, "-c", "exec(compile(open('job.py', 'rb').read(), 'job.py',"
                     " 'exec'))")
    stacktap.run("dump", "-o", tmp_path / "out.txt", process.pid, cwd="/")
    assert re.search(r'"job.py", line \d, in wait\n    os.write.* # café\n',
                     (tmp_path / "out.txt").read_bytes().decode())


def test_source_lines_are_from_the_targets_own_mounts(stacktap, target, tmp_path):
    (tmp_path / "job.py").write_text(BLOCKS.format("outside"))
    (tmp_path / "private.py").write_text(BLOCKS.format("inside"))
    process = target("unshare", "--mount", "sh", "-c",
                     f"mount --bind private.py job.py && exec {DEBIAN_PYTHON} job.py")
    assert "# inside\n" in stacktap.run("dump", process.pid).stdout


def test_only_files_that_the_target_can_read_are_shown(stacktap, target, tmp_path):
    root = tmp_path / "root"
    (root / "closed").mkdir(parents=True)
    root.chmod(0o755)
    (root / "closed").chmod(0o700)
    for path, mode in ((root / "public", 0o644), (root / "private", 0o640),
                       (root / "closed/file", 0o644), (tmp_path / "outside", 0o644)):
        path.write_text(f"lambda: inner()  # {path.name}\n")
        path.chmod(mode)
    os.mkfifo(root / "fifo", 0o666)
    os.mknod(root / "zero", 0o20666, os.makedev(1, 5))
    (root / "absolute").symlink_to(tmp_path / "outside")
    (root / "relative").symlink_to("../outside")
    paths = ["/public", "/private", "/closed/file", "/fifo", "/zero", "/absolute", "/relative",
             "../outside", str(tmp_path / "outside"), "public"]
    process = target(DEBIAN_PYTHON, DUMPED / "claims.py", NOBODY, root, *paths)

    text = stacktap.run("dump", "--frames", "python", process.pid).stdout
    assert "".join(f'  File "{path}", line 1, in <lambda>\n'
                   + "    lambda: inner()  # public\n" * path.endswith("public")
                   for path in paths) in text


def test_a_missing_process_does_not_cost_the_others(stacktap, hung, absent_pid):
    result = stacktap.run("dump", absent_pid, hung.pid, status=1)
    assert f"no process {absent_pid}" in result.stderr and "in transfer" in result.stdout

    processes = {each["pid"]: each for each in dump(stacktap, hung.pid, absent_pid, status=1)}
    assert "error" in processes[absent_pid] and len(processes[hung.pid]["threads"]) == 6
    assert f"no process {absent_pid}" in stacktap.refuses("dump", absent_pid, status=1)
    assert "give a PID" in stacktap.refuses("dump", status=2)


def test_children(stacktap, target):
    parent = target("sh", "-c", f"({DEBIAN_PYTHON} {DUMPED}/hung.py 1; :); :")
    assert len(dump(stacktap, parent.pid)) == 1
    family = dump(stacktap, "--children", parent.pid)
    assert sorted(len(process["threads"]) for process in family) == [1, 1, 4]


def test_all_processes_of_a_namespace(stacktap, spawn, hung):
    sandbox = Sandbox(spawn, stacktap)
    inside = sandbox.target(DEBIAN_PYTHON, DUMPED / "hung.py", 1)
    wait_until_still(inside.outer_pid)
    processes = json.loads(sandbox.run(STACKTAP, "dump", "-a", "-f", "json").stdout)["processes"]

    assert [process["pid"] for process in processes] == [1, inside.inner_pid]
    assert [(thread["name"], "block_on" in names(thread)) for thread in processes[1]["threads"]] \
        == [("MainThread", False), ("debit", True), ("credit", True), ("worker-0", True)]


def test_a_match_and_none(stacktap, spawn):
    sandbox = Sandbox(spawn, stacktap)
    inside = sandbox.target(DEBIAN_PYTHON, DUMPED / "hung.py", 1)
    result = sandbox.run(STACKTAP, "dump", "--match", "hung", "-f", "json")
    assert [each["pid"] for each in json.loads(result.stdout)["processes"]] == [inside.inner_pid]
    assert "no process matches 'absent';" in stacktap.refuses("dump", "--match", "absent", status=1,
                                                              under=sandbox.enter)


def locals_in(thread, function):
    [frame] = [frame for frame in thread["frames"] if frame["name"] == function]
    return {local["name"]: (local["value"], local["argument"]) for local in frame.get("locals", ())}


def test_locals(stacktap, target, some_python):
    pid = start_hung(target, some_python).pid
    # Shaping must not move them to another frame.
    threads = threads_of(stacktap, pid, "--locals", "--exclude-file", "threading")
    credit = locals_in(threads["credit"], "transfer")

    assert (credit["amount"], credit["self"]) == (("99", True), ("<Account>", True))
    assert credit["note"] == ("{'password': 'hunter2', 'sizes': [1, 2.5, None]}", False)
    assert "argument amount = 25\n" in stacktap.run("dump", "--locals", pid).stdout
    for format in ("text", "json"):
        assert "hunter2" not in stacktap.run("dump", "-f", format, pid).stdout


def test_locals_of_a_running_thread(stacktap, target, some_python):
    pid = target(some_python, DUMPED / "counting.py").pid
    wait_for_cpu(pid, 0.02)
    found = locals_in(threads_of(stacktap, pid, "--locals").popitem()[1], "count")
    assert (found["label"], found["step"]) == (("'busy'", True), ("2", True))


@pytest.mark.parametrize("version", ["debian", *(
    pytest.param(version, marks=pytest.mark.full) for version in ("3.12", "3.14t", "3.15"))])
def test_tasks(stacktap, target, tmp_path, version):
    pid = target(interpreter(version), PROGRAMS / "objects/awaiting.py", "asyncio", 20).pid
    wait_until_still(pid)
    [process] = dump(stacktap, "--tasks", pid)
    expected = json.loads((tmp_path / "expected.json").read_text())["expected"]

    assert {task["name"]: {
        "name": task["name"], "state": task["state"],
        "waiters": sorted([waiter["name"], waiter["how"]] for waiter in task["awaited_by"]),
        "frames": [[frame[key] for key in ("qualname", "name", "file", "line")]
                   for frame in task["frames"]],
    } for task in process["tasks"]} == {task["name"]: task for task in expected}

    text = stacktap.run("dump", "--tasks", pid).stdout
    assert re.search(r"\n\n\d\d tasks with one stack:\n", text)
    assert "    await asyncio.sleep(1e6)\n" in text
    assert re.search(r'Task "shared": waiting, awaited by "(first|second)" \(await\), "', text)
    assert "sleeper" not in stacktap.run("dump", pid).stdout


@pytest.mark.full
def test_tasks_of_an_older_python_get_a_message(stacktap, target):
    pid = target(interpreter("3.7"), "-c", "import asyncio\n" + BLOCKS).pid
    assert re.search("no tasks, since .*3.8", stacktap.run("dump", "--tasks", pid).stdout)


def test_shaping(stacktap, hung, tmp_path):
    def debit(*flags):
        return names(threads_of(stacktap, hung.pid, "--frames", "python", *flags)["debit"])
    (tmp_path / "rules").write_text("--exclude-symbol block_\r\n--limit 2\r\n")

    assert debit("--exclude-file", "threading.py") == ["transfer", "block_on"]
    assert debit("--stop-at", "Thread.run", "--skip", 1) == ["run", "transfer"]
    assert debit("--rules", "rules") == ["run", "transfer"]
    text = stacktap.run("dump", "--no-group", "--frames", "python", "--reverse", hung.pid).stdout
    assert re.findall(r"in (\w+)\n", stack_under('"debit":', text))[:2] == ["block_on", "transfer"]
    text = stacktap.run("dump", "--style", "numbered", hung.pid).stdout
    assert text.count("Traceback (most recent call last):\n") == 3


def test_as_a_profile(stacktap, hung):
    folded = stacktap.run("dump", "-f", "folded", hung.pid).stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == 6


def test_their_own_names_in_locals_do_not_keep_threads_apart(stacktap, target):
    text = stacktap.run("dump", "--locals", start_hung(target).pid).stdout
    [workers] = [part for part in text.split("\n\n") if part.startswith("3 threads")]

    assert "self = <Thread>\n" in workers and "<Thread '" not in workers
    assert "self = <Thread 'credit'>\n" in text
