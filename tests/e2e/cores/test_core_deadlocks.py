"""A core tells whose lock each thread waits for, and its deadlocks, as a live dump does."""
import re
from pathlib import Path

import pytest

from harness.cores import (HANDLED_C, HANDLED_PYTHON, HANDLED_WAITS, end_with_core, findings_in,
                           gcore)
from harness.dumps import names, tids_of, wait_until_still
from harness.locks import (DEADLOCKED, GLIBC_WAITS, MUTEXES, NOT_DEADLOCKED, SCENES, cycles_in,
                           merged)
from harness.tools import DEBIAN_PYTHON, interpreter
from harness.versions import versions

pytestmark = pytest.mark.full  # for gdb


@pytest.fixture
def core_of(target, tmp_path):
    def make(*command, writer="kernel", is_handled=False):
        """Return the core, and the kernel's names of its threads."""
        process, path = target(*command), tmp_path / "stuck.core"
        wait_until_still(process.pid)
        named = {tid: Path(f"/proc/{tid}/comm").read_text().strip() for tid in tids_of(process.pid)}
        if writer == "gdb":
            return gcore(process.pid, path), named
        return end_with_core(process, path, is_handled), named
    return make


def findings(stacktap, core, named=None):
    return findings_in(stacktap.run("dump", "--core", core, "-f", "json").stdout, named)


def check(stacktap, core, waits, named=None):
    found = findings(stacktap, core, named)
    assert (found.waits, found.deadlocks) == (waits, cycles_in(waits))


@versions("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")
def test_every_interpreter(stacktap, core_of, version):
    core, _ = core_of(interpreter(version), SCENES, *DEADLOCKED)
    check(stacktap, core, merged(DEADLOCKED))


def test_a_core_of_gdbs(stacktap, core_of):
    core, _ = core_of("prlimit", f"--stack={1 << 20}", DEBIAN_PYTHON, SCENES, *DEADLOCKED,
                      writer="gdb")
    check(stacktap, core, merged(DEADLOCKED))


def test_no_false_owner_and_no_false_deadlock(stacktap, core_of, some_python):
    core, _ = core_of(some_python, SCENES, *NOT_DEADLOCKED)
    found = findings(stacktap, core)
    assert (found.waits, found.deadlocks) == (merged(NOT_DEADLOCKED), set())


@pytest.mark.parametrize("writer", ["kernel", "gdb"])
def test_mutexes(stacktap, core_of, compiled, writer):
    core, named = core_of("prlimit", f"--stack={1 << 20}", compiled(MUTEXES), writer=writer)
    check(stacktap, core, GLIBC_WAITS, named)


@versions("3.8", "3.12", "3.13", "3.14t")
def test_a_deadlock_through_the_thread_that_faulthandler_interrupted(stacktap, core_of, version):
    core, _ = core_of(interpreter(version), HANDLED_PYTHON, is_handled=True)
    check(stacktap, core, HANDLED_WAITS)
    assert "raise" in names(findings(stacktap, core).threads["MainThread"], "native")


@pytest.mark.parametrize("call", ["fail", "restart"])
def test_a_handler_interrupts_the_wait_for_a_mutex(stacktap, core_of, compiled, call):
    core, named = core_of(compiled(HANDLED_C), call, is_handled=True)
    check(stacktap, core, HANDLED_WAITS, named)


@pytest.mark.parametrize("call, waiters", [("timeout", {"MainThread", "other"}),
                                           ("read", {"other"})])
def test_a_handler_interrupts_a_wait_that_could_end(stacktap, core_of, call, waiters):
    core, _ = core_of(DEBIAN_PYTHON, HANDLED_PYTHON, call, is_handled=True)
    found = findings(stacktap, core)
    assert (set(found.waits), found.deadlocks) == (waiters, set())


def test_a_handler_interrupts_the_wait_for_the_gil(stacktap, target, tmp_path):
    """The wait has a timeout, so that is made too long to end."""
    process = target(DEBIAN_PYTHON, "-X", "faulthandler", "-c", """if True:
        import ctypes, os, sys, threading
        def hold():
            for call in ("write", 1, b"ready\\n", 6), ("pause",):
                getattr(ctypes.PyDLL(None), call[0])(*call[1:])
        sys.setswitchinterval(1000)
        threading.Thread(target=hold).start()""")
    wait_until_still(process.pid)
    core = end_with_core(process, tmp_path / "stuck.core", is_handled=True)
    assert findings(stacktap, core).threads["MainThread"]["gil"] == "waiting"


def test_the_text_begins_with_the_deadlock(stacktap, target, tmp_path):
    def finding(*arguments):
        return stacktap.run("dump", *arguments).stdout.partition("\nProcess ")[0]

    process = target(DEBIAN_PYTHON, SCENES, "bank")
    wait_until_still(process.pid)
    live = finding(process.pid)
    assert re.match(r"Deadlock.*# wants ledger.*# takes ledger", live, re.DOTALL), live
    assert finding("--core", end_with_core(process, tmp_path / "stuck.core")) == live
