"""Whose lock each thread waits for, and which waits make a deadlock."""
import pytest

from harness.dumps import wait_until_still
from harness.locks import (DEADLOCKED, GLIBC_WAITS, MUSL_WAITS, MUTEXES, NOT_DEADLOCKED, SCENES,
                           cycles_in, findings, merged)
from harness.tools import interpreter
from harness.versions import versions

every_version = versions("debian", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14",
                         "3.14t", "3.15")


@pytest.fixture
def settled(target):
    def start(*command):
        process = target(*command)
        wait_until_still(process.pid)
        return process
    return start


@every_version
def test_python_deadlocks(stacktap, settled, version):
    found = findings(stacktap, settled(interpreter(version), SCENES, *DEADLOCKED).pid)
    assert found.waits == merged(DEADLOCKED)
    assert found.deadlocks == cycles_in(found.waits)


@every_version
def test_no_false_owner_and_no_false_deadlock(stacktap, settled, version):
    found = findings(stacktap, settled(interpreter(version), SCENES, *NOT_DEADLOCKED).pid)
    assert found.waits == merged(NOT_DEADLOCKED)
    assert not found.deadlocks


@pytest.mark.parametrize("compiler, flags, waits", [
    pytest.param("gcc", (), GLIBC_WAITS, id="glibc"),
    pytest.param("gcc", ("-static", "-s"), GLIBC_WAITS, id="static", marks=pytest.mark.slow),
    pytest.param("musl-gcc", (), MUSL_WAITS, id="musl", marks=pytest.mark.full),
])
def test_mutexes(stacktap, settled, compiled, compiler, flags, waits):
    found = findings(stacktap, settled(compiled(MUTEXES, *flags, compiler=compiler)).pid)
    assert found.waits == waits
    assert found.deadlocks == cycles_in(waits)
