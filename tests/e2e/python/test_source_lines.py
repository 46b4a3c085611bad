"""Source lines are the text that is running, or are left out with a warning."""
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.processes import read_until, wait_until
from harness.tools import DEBIAN_PYTHON
from harness.watching import RUN, start_watch

JOB = """\
import os, signal, sys
def wait(limit):
    os.write(1, b"ready\\n") and os.read(0, 1) and limit + 30
def main():
    signal.signal(signal.SIGUSR1, lambda *_: None)
    os.chdir(os.environ.get("GO_TO", "."))
    wait(1)
"""
RIGHT = "and limit + 30\n"
# This edit moves no line and no column, so the code itself cannot show it.
EDITED = JOB.replace("+ 30", "+ 60")
UNRELATED = "".join(f"unrelated({number})\n" for number in range(20))
CHANGED, MISFIT = "may have changed since", "does not match the running code"
IMPORT = "import sys; sys.path.insert(0, '{}'); import job; job.main()"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def wait_until_later(tmp_path):
    """Wait until files get times that are clearly after all that has happened."""
    now = time.time()
    clock = tmp_path / "clock"
    wait_until(lambda: clock.touch() or clock.stat().st_ctime > now + 0.02, "the clock has moved")


@pytest.fixture(params=["dump", "watch"])
def show(request, stacktap):
    """Return the result of a command that prints a process's traceback as text."""
    def run(process, pid=None):
        pid = pid or process.pid
        if request.param == "dump":
            return stacktap.run("dump", "--frames", "python", pid)
        watch = start_watch(stacktap, SimpleNamespace(pid=pid), "--on", "signal:USR1", "--count", 1,
                            "--frames", "python")
        os.kill(pid, signal.SIGUSR1)
        return watch.finish()
    return run


def assert_shown(result):
    assert RIGHT in result.stdout and "    wait(1)\n" in result.stdout
    assert "no source lines" not in result.stderr


def assert_left_out(result, reason):
    assert ", in wait\n" in result.stdout
    assert "limit +" not in result.stdout and "unrelated(" not in result.stdout
    assert reason in result.stderr


def overwrite_keeping_times(folder):
    before = (folder / "one/job.py").stat()
    write(folder / "one/job.py", EDITED)
    os.utime(folder / "one/job.py", ns=(before.st_atime_ns, before.st_mtime_ns))


def swap_the_link(folder):
    (folder / "next").symlink_to("two")
    (folder / "next").rename(folder / "current")


def swap_the_folders(folder):
    (folder / "one").rename(folder / "old")
    (folder / "two").rename(folder / "one")


def add_other_files(folder):
    for name in ("log", "one/log", "one/__pycache__/other"):
        write(folder / name, "")


DEPLOYS = {
    "edit": lambda folder: write(folder / "one/job.py", EDITED),
    "times kept": overwrite_keeping_times,
    "older file": lambda folder: (folder / "two/job.py").rename(folder / "one/job.py"),
    "link": swap_the_link,
    "folder": swap_the_folders,
}


@pytest.fixture
def released(target, tmp_path):
    """Start a program from the first of two releases, by way of a link."""
    def start(python=DEBIAN_PYTHON, before=""):
        write(tmp_path / "one/job.py", JOB)
        write(tmp_path / "two/job.py", EDITED)
        (tmp_path / "current").symlink_to(tmp_path / "one")
        process = target(python, "-c", IMPORT.format(tmp_path / "current").replace(
            "job.main()", f"{before}job.main()"))
        wait_until_later(tmp_path)
        return process
    return start


@pytest.mark.quick("dump-edit")
@pytest.mark.parametrize("deploy", DEPLOYS)
def test_a_deploy(show, released, tmp_path, deploy):
    process = released()
    DEPLOYS[deploy](tmp_path)
    assert_left_out(show(process), CHANGED)


@pytest.mark.slow
def test_other_changes_do_no_harm(show, released, tmp_path, some_python):
    process = released(some_python)
    add_other_files(tmp_path)
    assert_shown(show(process))


@pytest.mark.slow
def test_a_worker_that_was_forked_after_a_deploy(show, released, tmp_path):
    process = released(before="import os; print('ready', flush=True); input(); "
                              "os.fork() and os.wait(); ")
    DEPLOYS["edit"](tmp_path)
    wait_until_later(tmp_path)
    print(file=process.stdin, flush=True)
    assert process.read_line() == "ready"
    child = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    assert_left_out(show(process, child), CHANGED)


@pytest.mark.slow
def test_such_a_worker_that_has_gone_before_it_is_seen(stacktap, released, tmp_path):
    process = released(before="import os; print('ready', flush=True); input(); "
                              "os.fork() and os._exit(not os.wait()); job.wait(None); ")
    watch = start_watch(stacktap, process, "--children", "--on", "signal:KILL")
    watch.send_signal(signal.SIGSTOP)
    DEPLOYS["edit"](tmp_path)
    wait_until_later(tmp_path)
    print(file=process.stdin, flush=True)
    assert process.read_line() == "ready"
    os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), 9)
    process.finish(0)
    watch.send_signal(signal.SIGCONT)
    assert_left_out(watch.finish(), CHANGED)


@pytest.mark.slow
def test_a_reload_during_a_watch(stacktap, target, tmp_path):
    write(tmp_path / "job.py", JOB)
    process = target(DEBIAN_PYTHON, "-Bc", IMPORT.format(tmp_path) +
                     "; import importlib; importlib.reload(job).wait(1)")
    watch = start_watch(stacktap, process, "--on", "signal:USR1", "--frames", "python")
    process.send_signal(signal.SIGUSR1)
    read_until(watch.stdout.fileno(), RIGHT.encode())
    write(tmp_path / "job.py", "\n\n\n" + EDITED)
    print(file=process.stdin, flush=True)
    assert process.read_line() == "ready"
    process.send_signal(signal.SIGUSR1)
    process.finish(0, "\n")
    assert watch.finish().stdout.rstrip().endswith("line 6, in wait")


@pytest.mark.slow
def test_an_assert_that_pytest_has_rewritten(show, target, tmp_path):
    tall = "    assert not [\n    wait(1)\n          ] == 1\n"
    write(tmp_path / "job.py", JOB.replace("    wait(1)\n", tall))
    result = show(target(DEBIAN_PYTHON, "-c", f"""if True:
        import ast, _pytest.assertion.rewrite as pytest
        tree = ast.parse(open('job.py').read())
        pytest.rewrite_asserts(tree, open('job.py', 'rb').read())
        exec(compile(tree, '{tmp_path}/job.py', 'exec')); main()"""))
    assert RIGHT in result.stdout and "no source lines" not in result.stderr


def start_and_move(target, python, tmp_path, other, claim):
    """Run job.py by a relative path, and go where another file has that name."""
    write(tmp_path / "job.py", JOB)
    write(tmp_path / "elsewhere/job.py", other)
    return target("env", f"PWD={claim}", "GO_TO=elsewhere", python, "-c",
                  "exec(compile(open('job.py').read(), 'job.py', 'exec')); main()")


@pytest.mark.slow
def test_a_relative_path_after_chdir(show, target, tmp_path, python):
    assert_shown(show(start_and_move(target, python, tmp_path, UNRELATED, tmp_path)))


@pytest.mark.slow
@pytest.mark.parametrize("other, claim, reason", [
    (UNRELATED, "absent", MISFIT), (EDITED, ".", "and another from the present one")],
    ids=["first directory unknown", "lookalike"])
def test_a_relative_path_that_is_lost(show, target, tmp_path, other, claim, reason):
    process = start_and_move(target, DEBIAN_PYTHON, tmp_path, other, tmp_path / claim)
    assert_left_out(show(process), reason)


def start_compiled(target, python, tmp_path, text_now):
    """Run a .pyc that was compiled from a path at which there now is another text."""
    source = tmp_path / "build/job.py"
    write(source, JOB)
    subprocess.run([python, "-c", f"import py_compile; py_compile.compile('{source}', 'job.pyc')"],
                   cwd=tmp_path, check=True)
    write(source, text_now)
    return target(python, "-c", IMPORT.format(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("text", [JOB, UNRELATED, "# a new line\n" + JOB],
                         ids=["same", "unrelated", "shifted"])
def test_a_pyc_from_another_place(show, target, tmp_path, some_python, text):
    result = show(start_compiled(target, some_python, tmp_path, text))
    assert_shown(result) if text == JOB else assert_left_out(result, MISFIT)


@pytest.mark.slow
def test_columns_show_an_edit_within_a_line(show, target, tmp_path):
    process = start_compiled(target, DEBIAN_PYTHON, tmp_path, JOB.replace("+ 30", "+ 300"))
    assert_left_out(show(process), MISFIT)


@pytest.mark.slow
def test_c_that_was_edited_after_its_build(stacktap, tmp_path):
    source = Path(shutil.copy(RUN.with_name("faults.c"), tmp_path))
    subprocess.run(["gcc", "-g", "-shared", "-fPIC", "-o", "faults.so", source], cwd=tmp_path,
                   check=True)

    def crash():
        return stacktap.run("watch", "--on", "crash", "--", DEBIAN_PYTHON, RUN,
                            tmp_path / "faults.so", "library.write_to(16)", input="\n",
                            status=128 + signal.SIGSEGV)
    assert "    *place = 1;\n" in crash().stdout
    wait_until_later(tmp_path)
    source.write_text(source.read_text().replace("*place = 1", "*place = 2"))
    result = crash()
    assert "*place" not in result.stdout and CHANGED in result.stderr
