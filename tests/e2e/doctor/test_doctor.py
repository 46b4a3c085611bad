"""`doctor` says what works, and its status agrees with what `record` then does."""
import os
import re
import subprocess

import pytest

from harness.stacktap import IN_USER_NAMESPACE
from harness.tools import DEBIAN_PYTHON, PROGRAMS

OBSTACLES = {
    "user": ("capabilities", "sudo", ("setpriv", "--reuid=65534", "--regid=65534",
                                      "--clear-groups")),
    "old kernel": ("kernel", "5.10", ("env", "STACKTAP_OLDER_KERNEL=5.4")),
    "deadlock": ("kernel", "6.1.36", ("env", "STACKTAP_OLDER_KERNEL=safe-reads")),
    "no BTF": ("BTF", "CONFIG_DEBUG_INFO_BTF", (
        "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-")),
    "foreign /proc": ("/proc", "--mount-proc", ("unshare", "--pid", "--fork")),
    # Every precondition holds here, and only the real load shows that it cannot work.
    "user namespace": ("BPF programs", "own root", IN_USER_NAMESPACE),
}


def findings(result, subject=None, verdict=None):
    """Return each finding with its cure. Every failure and warning must have one."""
    found = re.findall(r"^(ok|note|warn|FAIL) +(.{16})(.*(?:\n +cure: .+)?)", result.stdout, re.M)
    assert all("cure: " in text for word, _, text in found if word in ("warn", "FAIL"))
    return [text for word, name, text in found
            if subject in (None, name.strip()) and verdict in (None, word)]


def test_a_machine_that_works(stacktap):
    result = stacktap.run("doctor")
    assert findings(result, "kernel", "ok") == [os.uname().release]
    for subject in ("BTF", "capabilities", "lockdown", "BPF programs", "sampling"):
        assert findings(result, subject, "ok"), result.stdout
    assert "Recording will work" in result.stdout and result.stderr == ""


@pytest.mark.parametrize("subject, cure, under", OBSTACLES.values(), ids=OBSTACLES)
def test_an_obstacle_stops_doctor_and_record_alike(stacktap, subject, cure, under):
    result = stacktap.run("doctor", under=under, status=1)
    [failure] = findings(result, verdict="FAIL")
    assert findings(result, subject, "FAIL") == [failure] and cure in failure
    assert result.stdout.endswith("Recording will not work.\n")
    assert cure in stacktap.refuses("record", "-o", "-", "--", "true", under=under, status=125)


def test_the_interpreter(stacktap, target, some_python):
    version = subprocess.check_output([some_python, "-V"], text=True).split()[1]
    result = stacktap.run("doctor", target(some_python, PROGRAMS / "spin.py").pid)
    [python] = findings(result, "Python", "ok")
    assert python.startswith(f"CPython {version} ")
    assert findings(result, "memory", "ok") and not findings(result, "unwind tables")


def test_the_packages_to_install(stacktap, target):
    result = stacktap.run("doctor", target(DEBIAN_PYTHON, PROGRAMS / "spin.py").pid)
    stripped = "\n".join(findings(result, "symbols", "note"))
    for file, package in (("libc.so.6", "libc6-dbg"), ("libz.so", "zlib1g-dbgsym"),
                          ("python3", DEBIAN_PYTHON.resolve().name + "-dbg")):
        assert re.search(f"/{file}.*\n +cure: install {package}", stripped), stripped


@pytest.mark.parametrize("flags, symbols, lacks_tables", [
    (("-g",), "names and lines", False),
    ((), "names, no lines", False),
    (("-s", "-fno-asynchronous-unwind-tables", "-falign-functions=1024"), "stripped", True),
])
def test_what_a_program_lacks(stacktap, target, compiled, flags, symbols, lacks_tables):
    program = compiled("spin.c", *flags)
    result = stacktap.run("doctor", target(program).pid)
    assert any(text.startswith(f"{program}: {symbols}") for text in findings(result, "symbols"))
    assert [text.split(":")[0] for text in findings(result, "unwind tables", "warn")] == (
        [str(program)] * lacks_tables)
    assert "no CPython" in findings(result, "Python")[0]


def test_a_name_stays_text(stacktap, target, compiled, tmp_path):
    program = tmp_path / "a\x1b[2Jb"
    os.link(compiled("spin.c"), program)
    output = stacktap.run("doctor", target(program).pid).stdout
    assert "\x1b" not in output and output.count("[2Jb") == 2


def test_no_such_process(stacktap, absent_pid):
    result = stacktap.run("doctor", absent_pid, status=1)
    assert str(absent_pid) in findings(result, "process", "FAIL")[0]
