"""`record -- COMMAND` is a transparent wrapper, and signals end a recording well."""
import os
import signal

import pytest

from harness import pprof
from harness.processes import wait_for_cpu, wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS

ENDING_SIGNALS = pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
# A shell starts its background jobs with SIGINT ignored.
STARTS = pytest.mark.parametrize(
    "under", [(), ("env", "--ignore-signal=INT")], ids=["foreground", "background"])
NOBODY = 65534


def test_the_command_keeps_its_streams_and_arguments(stacktap):
    result = stacktap.run("record", "-o", "out.pb.gz", "--", "sh", "-c",
                          'cat; printf "<%s>" "$@"; echo complaint >&2', "sh", "-d", "a b", "",
                          input="typed\n")
    assert result.stdout == "typed\n<-d><a b><>"
    assert "complaint" in result.stderr.splitlines()


@pytest.mark.parametrize("command", [
    ("ls", "/proc/self/fd"),
    ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"),
    ("cat", "/proc/self/limits"),
    ("env",),
], ids=["descriptors", "signals", "limits", "environment"])
@STARTS
def test_the_command_inherits_nothing_of_stacktaps(stacktap, spawn, command, under):
    profile = stacktap.record("--", *command, under=under)
    assert profile.stdout == spawn(*under, *command).finish().stdout


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 1", 1), ("exit 42", 42), ("kill -TERM $$", 143), ("kill -KILL $$", 137)])
def test_the_exit_status_is_the_commands(stacktap, script, status):
    profile = stacktap.record("--", "sh", "-c", script, status=status)
    assert profile.sample_types


@pytest.mark.parametrize("command, status", [
    ("no-such-command", 127), ("./absent", 127), ("./not-executable", 126), ("/", 126)])
def test_a_command_that_cannot_be_run(stacktap, tmp_path, command, status):
    (tmp_path / "not-executable").write_text("#!/bin/sh\n")
    (tmp_path / "old.pb.gz").write_text("old")
    assert command in stacktap.refuses("record", "-o", "old.pb.gz", "--", command, status=status)
    assert (tmp_path / "old.pb.gz").read_text() == "old"


@pytest.mark.parametrize("flags", [("-o", "absent/out.pb.gz"), ("-r", "fast")])
def test_a_failure_of_stacktaps_is_125_and_the_command_never_starts(stacktap, tmp_path, flags):
    assert flags[1] in stacktap.refuses("record", *flags, "--", "touch", "ran", status=125)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flags, id", [((), NOBODY), (("--as-root",), 0)])
def test_under_sudo_the_command_runs_as_the_invoking_user(stacktap, flags, id):
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "SUDO_USER": "nobody"}
    profile = stacktap.record(*flags, "--", "cat", "/proc/self/status", env=os.environ | sudo,
                              extra_groups=[0])
    status = {key: values for key, *values in map(str.split, profile.stdout.splitlines())}

    assert status["Uid:"] == status["Gid:"] == [str(id)] * 4
    assert ("0" in status["Groups:"]) == (id == 0)
    assert (int(status["CapPrm:"][0], 16) != 0) == (id == 0)


def test_after_the_duration_the_file_is_written_and_the_command_awaited(stacktap, tmp_path):
    path = tmp_path / "early.pb.gz"
    process = stacktap.start("record", "-d", "200ms", "-o", path, "--", "sh", "-c",
                             "read status; exit $status")
    wait_until(path.exists, "the profile is written")

    assert pprof.read(path).duration_nanos >= 0.99 * 200e6
    assert process.poll() is None
    process.finish(7, input="7\n")


@pytest.mark.quick("foreground-SIGINT")
@ENDING_SIGNALS
@STARTS
def test_a_signal_gives_a_complete_file_and_spares_the_process(stacktap, target, number, under):
    process = target(DEBIAN_PYTHON, PROGRAMS / "spin.py")
    recording = stacktap.start_recording("-p", process.pid, under=under)
    wait_for_cpu(process.pid, 0.25)
    recording.send_signal(number)

    stacktap.finish_recording(recording).assert_share(0.99, lambda sample: sample.has("inner"))
    wait_for_cpu(process.pid, 0.02)


@pytest.mark.quick("background-SIGTERM")
@ENDING_SIGNALS
@STARTS
def test_a_signal_reaches_the_command_once(stacktap, number, under):
    recording = stacktap.start_recording("--", DEBIAN_PYTHON, PROGRAMS / "signals.py", under=under)
    assert recording.read_line() == "ready"
    recording.send_signal(number)
    profile = stacktap.finish_recording(recording)

    assert profile.stdout == f"received {number.name}.\n"
    assert profile.having("burn").total() >= 100


@pytest.mark.quick("same group-SIGINT")
@ENDING_SIGNALS
@pytest.mark.parametrize("wrapper", [(), ("setsid",)], ids=["same group", "own group"])
def test_a_signal_to_the_whole_group_reaches_the_command_once(stacktap, number, wrapper):
    recording = stacktap.start_recording("--", *wrapper, DEBIAN_PYTHON, PROGRAMS / "signals.py")
    assert recording.read_line() == "ready"
    os.killpg(recording.pid, number)
    assert stacktap.finish_recording(recording).stdout == f"received {number.name}.\n"


def test_under_nohup_a_hangup_ends_neither_the_recording_nor_the_command(stacktap):
    recording = stacktap.start_recording(
        "--", "sh", "-c", 'echo ready; read go; exec "$@"', "sh", DEBIAN_PYTHON,
        PROGRAMS / "spin.py", 0.2, under=("nohup",))
    assert recording.read_line() == "ready"
    os.killpg(recording.pid, signal.SIGHUP)
    assert stacktap.finish_recording(recording).having("inner").total() >= 100


def test_control_c_reaches_the_command_once(stacktap, terminal):
    recording = stacktap.start_recording("--", DEBIAN_PYTHON, PROGRAMS / "signals.py",
                                         **terminal.streams)
    terminal.read_until("ready")
    terminal.type("\x03")
    terminal.read_until("received ")

    assert terminal.read_until(".") == "SIGINT."
    assert stacktap.finish_recording(recording).having("burn").total() >= 100


def test_the_command_can_read_from_the_terminal(stacktap, terminal):
    recording = stacktap.start_recording("--", "sh", "-c", "read status; exit $status",
                                         **terminal.streams)
    terminal.type("9\n")
    stacktap.finish_recording(recording, status=9)
