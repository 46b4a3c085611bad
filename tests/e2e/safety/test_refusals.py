"""What cannot work is refused before recording starts, in one line with the cause."""
import re

import pytest

from harness.stacktap import IN_USER_NAMESPACE

USAGE = 2


@pytest.fixture
def pid(target):
    """A process that outlives the test, so a run that starts recording never ends."""
    return target("sh", "-c", "echo ready; read never").pid


@pytest.mark.parametrize("flag, value, cure", [
    ("--rate", "fast", ""), ("--rate", "0", ""), ("--rate", "-5", ""), ("--rate", "99x", ""),
    ("--rate", "99999999999999999999", ""), ("--rate", "", ""),
    ("--duration", "soon", "ms"), ("--duration", "-1", ""), ("--duration", "0", ""),
    ("--duration", "5 parsecs", "ms"), ("--duration", "nan", ""), ("--duration", "1e999", ""),
    ("--frames", "some", "mixed"), ("--unwind", "magic", "tables"), ("--format", "xml", "folded"),
    ("--output", "out.xml", ".pb.gz"),
])
def test_a_bad_value(stacktap, tmp_path, pid, flag, value, cure):
    message = stacktap.refuses("record", "-p", pid, flag, value, status=USAGE)
    assert value in message and cure in message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("value", ["me", "0", "-1", "1.5", "", ",", "99999999999"])
def test_a_bad_pid(stacktap, value):
    assert value in stacktap.refuses("record", "-p", value, status=USAGE)


@pytest.mark.parametrize("arguments, named", [
    (("record",), "-p"),
    (("record", "--no-such-flag"), "--no-such-flag"),
    (("record", "--rate"), "--rate"),
    (("no-such-command",), "no-such-command"),
])
def test_wrong_usage(stacktap, arguments, named):
    assert named in stacktap.refuses(*arguments, status=USAGE)


def test_no_such_process_leaves_the_old_file(stacktap, tmp_path, absent_pid):
    old = tmp_path / "old.pb.gz"
    old.write_text("old")
    assert str(absent_pid) in stacktap.refuses("record", "-p", absent_pid, "-o", old, status=1)
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"


@pytest.mark.parametrize("drop", [
    ("--reuid=65534", "--regid=65534", "--clear-groups"),
    ("--bounding-set=-all", "--inh-caps=-all"),
], ids=["user", "root without capabilities"])
def test_no_privilege(stacktap, pid, drop):
    message = stacktap.refuses("record", "-p", pid, "-o", "-", under=("setpriv", *drop), status=1)
    assert re.search("sudo|CAP_", message)


@pytest.mark.parametrize("path, cause", [
    ("absent/out.pb.gz", "No such file or directory"),
    ("file/out.pb.gz", "Not a directory"),
    ("folder.pb.gz", "directory"),
    ("/proc/out.pb.gz", ""),
])
def test_an_unwritable_output(stacktap, tmp_path, pid, path, cause):
    (tmp_path / "file").touch()
    (tmp_path / "folder.pb.gz").mkdir()
    message = stacktap.refuses("record", "-p", pid, "-o", path, status=1)
    assert path in message and cause in message


def test_a_kernel_that_is_too_old(stacktap, pid):
    # This personality makes uname() report Linux 2.6.
    under = ("env", "STACKTAP_OLDER_KERNEL=5.9", "setarch", "--uname-2.6")
    message = stacktap.refuses("record", "-p", pid, under=under, status=1)
    assert "2.6" in message and "5.10" in message


def test_what_libbpf_says_of_a_failed_load_is_shown_only_on_request(stacktap, pid):
    # Root of a user namespace seems to have every capability, and only the kernel says no.
    arguments = ("record", "-p", pid, "-o", "-")
    message = stacktap.refuses(*arguments, under=IN_USER_NAMESPACE, status=1)
    verbose = stacktap.run(*arguments, "--verbose", under=IN_USER_NAMESPACE, status=1).stderr

    assert "libbpf" not in message and "machine's own root" in message
    assert "libbpf" in verbose and message in verbose
