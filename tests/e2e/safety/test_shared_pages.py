"""Reading a process must not give it copies of the pages that it shares since a fork."""
import re
from pathlib import Path

import pytest

from harness.architecture import is_in_call
from harness.latency import scheduled
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP, interpreter

COMMANDS = {
    "dump": ("dump", "--locals"),
    "wall": ("record", "--mode", "wall", "-d", "200ms", "-f", "folded", "-o", "-", "-p"),
}


def private_kib(pid):
    """Pages of files are left out: they count as private when other processes unmap them."""
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(r"Private_Dirty: +(\d+)", text)[1])


@pytest.mark.quick("debian-dump")
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("version", ["debian", pytest.param("3.8", marks=pytest.mark.full)])
def test_private_memory_does_not_grow(stacktap, target, version, command):
    parent = target(interpreter(version), PROGRAMS / "forked_worker.py")
    pids = [int(parent.read_line()), parent.pid]
    for pid in pids:
        scheduled(pid)
    before = [private_kib(pid) for pid in pids]
    for pid in pids:
        text = stacktap.run(*COMMANDS[command], pid).stdout
        assert "level0" in text and "level399" in text and "[truncated" not in text
    for pid, kib in zip(pids, before):
        assert private_kib(pid) <= kib


@pytest.mark.full
def test_a_sweep_for_greenlets_copies_no_page_and_faults_none_in(stacktap, target):
    def page_tables_kib():
        return int(re.search(r"VmPTE:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    pid = int(target(DEBIAN_PYTHON, PROGRAMS / "objects/parked.py", "forked").read_line())
    wait_until(lambda: is_in_call(pid, "read", 0), "the child has blocked")
    private, tables = private_kib(pid), page_tables_kib()
    assert 'Greenlet "shallow"' in stacktap.run("dump", "--tasks", pid).stdout
    # A sweep that did harm would add 50,000 and 400. The parent's own writes add a little.
    assert private_kib(pid) < private + 1000 and page_tables_kib() < tables + 100


@pytest.mark.vm_only
def test_on_debians_kernels(guest):
    script = """mkfifo /run/forked; "$2" "$3" <>/run/forked | { read _; read pid
        until grep -q '^0 ' /proc/$pid/syscall; do sleep 0.1; done
        grep Private_Dirty /proc/$pid/smaps_rollup
        "$1" dump $pid | grep -c level399
        grep Private_Dirty /proc/$pid/smaps_rollup
        echo .. >/run/forked; }; rm /run/forked"""
    before, found, after = guest.run("sh", "-c", script, "sh", STACKTAP, DEBIAN_PYTHON,
                                     PROGRAMS / "forked_worker.py").stdout.splitlines()
    assert int(found) > 0 and int(after.split()[1]) <= int(before.split()[1])
