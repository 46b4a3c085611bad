"""Code without a file has the text that its process keeps, and a notebook's cell its number."""
import json
import re
import signal

import pytest

from harness.processes import wait_for_cpu
from harness.tools import DEBIAN_PYTHON, PROGRAMS, interpreter
from harness.versions import versions
from harness.watching import start_watch

PROGRAM = PROGRAMS / "generated_source.py"
HOT = "while process_time() < end: sum(range(3000))"
RECORD = ("record", "-r", 999, "-o", "-")


def assert_has_text(stacktap, process):
    wait_for_cpu(process.pid, 0.02)
    stack = stacktap.run("dump", "--frames", "python", process.pid).stdout
    assert f", line 3, in spin\n    {HOT}\n" in stack


def test_what_is_registered(stacktap, target, python):
    assert_has_text(stacktap, target(python, PROGRAM, "registered", 99))


@pytest.mark.slow
def test_a_doctest(stacktap, target, some_python):
    assert_has_text(stacktap, target(some_python, PROGRAM, "doctest", 99))


@pytest.mark.slow
@pytest.mark.parametrize("kind, is_shown", [
    ("path", True), ("doctest", True), ("old copy", True), ("new copy", False),
    ("other text", False), ("rubbish", False)])
def test_a_command_that_has_ended(stacktap, kind, is_shown):
    report = stacktap.run(*RECORD, "--", DEBIAN_PYTHON, PROGRAM, kind, 0.3).stdout
    assert re.search(r"%  [^%]*:3  .*  (\S.*)", report)[1] == (HOT if is_shown else "(in spin)")


@versions("3.12")
def test_a_name_that_gets_another_text(stacktap, version):
    result = stacktap.run(*RECORD, "--", interpreter(version), PROGRAM, "replaced", 0.3)
    assert re.search(r"job.py:3  .*  \(in spin\)", result.stdout)
    assert "several texts" in result.stderr


@pytest.mark.slow
def test_an_event(stacktap, target):
    process = target(DEBIAN_PYTHON, PROGRAM, "registered", 99)
    watch = start_watch(stacktap, process, "--on", "signal:USR1", "--count", 1)
    wait_for_cpu(process.pid, 0.02)
    process.send_signal(signal.SIGUSR1)
    assert HOT in watch.finish().stdout


@versions("3.13", "3.14t")
def test_the_repl_and_a_command(stacktap, spawn, target, version):
    line = "while not print('ready', flush=True): time.sleep(99)"
    typed = spawn(interpreter(version), "-iq")
    print(f"import time\ndef wait():\n    {line}\n\nwait()", file=typed.stdin, flush=True)
    assert typed.read_line() == "ready"
    given = target(interpreter(version), "-c", f"import time\ndef wait():\n    {line}\nwait()")
    for process in (typed, given):
        stack = stacktap.run("dump", "--frames", "python", process.pid).stdout
        assert f"in wait\n    {line}\n" in stack and "in <module>\n    wait()\n" in stack


@pytest.mark.full
def test_a_jupyter_kernel(stacktap, spawn, tmp_path):
    notebook = spawn(DEBIAN_PYTHON, PROGRAMS / "notebook.py")
    facts = json.loads(notebook.read_line())
    pid = facts["pid"]
    try:
        cell, line, text = re.search(r"Cell In ?\[(\d+)\], line (\d+), in spin.*?--> \2 +([^\n]*)",
                                     facts["traceback"], re.S).groups()
        wait_for_cpu(pid, 0.02)
        dump = stacktap.run("dump", "--tasks", pid).stdout
        assert f"Cell In[{cell}], line {line}, in spin\n    {text}\n" in dump
        assert f"Cell In[{cell}], line 5, in nap\n    await asyncio.sleep(1000)\n" in dump
        assert f'"cell": {cell}' in stacktap.run("dump", "-f", "json", pid).stdout

        stored = tmp_path / "cells.pb.gz"
        stored.write_bytes(stacktap.record_while_running([pid], "-p", pid, cpu=0.1).stored)
        recording = stacktap.start_recording("-p", pid, "-f", "text", "-o", "-")
        wait_for_cpu(pid, 0.2)
    finally:
        (tmp_path / "stop").touch()
    notebook.finish()
    row = rf"%  Cell In\[{cell}\]:{line}  .*  "
    assert re.search(row + re.escape(text), recording.finish().stdout)

    copy = stacktap.run("convert", stored, stored, "--frames", "own", "-f", "json").stdout
    assert re.search(r'"/tmp/ipykernel_\d+/\d+\.py"', copy) and text not in copy
    report = stacktap.run("convert", "-", input=copy).stdout
    assert re.search(row + r"\(in spin\)", report)
    assert "ipykernel_" + str(pid) not in report and "#stacktap" not in report
    assert f"Cell In[{cell}]" in stacktap.run("convert", stored, "-f", "html").stdout
