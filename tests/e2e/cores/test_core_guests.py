"""The kernel's cores under settings that only a guest may change, and on arm64."""
import json
import re

import pytest

from harness import arm64
from harness.cores import (HANDLED_C, HANDLED_PYTHON, HANDLED_WAITS, findings_in, signalled_thread,
                           user_frames)
from harness.dumps import DUMPED, names
from harness.locks import DEADLOCKED, GLIBC_WAITS, MUTEXES, SCENES, cycles_in, merged
from harness.tools import DEBIAN_PYTHON

# A guest's own core_pattern is the kernel's default.
CRASHING = """mkdir /run/crash && cd /run/crash || exit; trap 'rm -r /run/crash' EXIT
    (ulimit -c unlimited; eval "$BEFORE"; exec "$@") >&2; eval "$AFTER"
    "$0" dump -f json --core core*"""
STOPPING = """mkdir /run/stop && cd /run/stop || exit; trap 'rm -r /run/stop' EXIT
    mkfifo pipe; (ulimit -c unlimited; exec "$@") >pipe & read line <pipe
    while grep -qv ') S ' /proc/$!/task/*/stat; do sleep 0.1; done; kill -STOP $!
    while grep -qv ') T ' /proc/$!/task/*/stat; do sleep 0.1; done
    "$0" dump -f json --locals $! >live; kill -ABRT $!; kill -CONT $!; wait
    echo "[$(cat live), $("$0" dump -f json --locals --core core*)]" """
# It prints the ids and names of the threads on one line, and then the dump.
STUCK = """mkdir /run/stuck && cd /run/stuck || exit; trap 'kill -KILL $!; rm -r /run/stuck' EXIT
    mkfifo pipe; (ulimit -c unlimited; ulimit -s 512; MALLOC_ARENA_MAX=1 exec "$@") >pipe &
    read line <pipe; while grep -qv ') S ' /proc/$!/task/*/stat; do sleep 0.1; done
    echo $(sed 's/).*//; s/(//' /proc/$!/task/*/stat); eval "$WRITE" >&2
    "$0" dump -f json --core core*"""


@pytest.fixture
def crashed(guest, compiled):
    def read(*arguments, before="", after=""):
        result = guest.run("env", f"BEFORE={before}", f"AFTER={after}", "sh", "-c", CRASHING,
                           guest.stacktap, compiled("cores/crashes.c", compiler=guest.compiler),
                           *arguments)
        assert result.stdout, result.stderr
        [process] = json.loads(result.stdout)["processes"]
        return process | {"said": result.stderr}
    return read


@pytest.mark.guests("5.10", "6.1", "arm64", ci=("6.1",))
def test_a_core_that_is_cut_off_gives_what_is_there(crashed):
    """The main thread's stack, of 132 KiB, comes last but for the vDSO."""
    process = crashed("fault", after="truncate -s -100K core*")
    main, reader = process["threads"]
    assert re.search(r"is cut off after \d+ of \d+ bytes.*; check ulimit -c", process["said"])
    assert process["signal"]["address"] == "0x1230"
    assert names(main, "marker") == ["[truncated: stack unreadable]"]
    assert names(main, "native")[-1] == "store"
    assert "wait_in_read" in names(reader, "native") and not names(reader, "marker")


@pytest.mark.guests("6.1")
@pytest.mark.parametrize("after", ["", "truncate -s -64 core*"], ids=["whole", "count lost"])
def test_more_segments_than_a_header_can_count(guest, crashed, after):
    setting = "/proc/sys/vm/max_map_count"
    usual = guest.run("cat", setting).stdout.strip()
    try:
        process = crashed("segments", before=f"echo 100000 >{setting}",
                          after=f"od -An -tu2 -j56 -N2 core* >&2; {after}")
    finally:
        guest.run("sh", "-c", f"echo {usual} >{setting}")
    assert " 65535\n" in process["said"]
    assert names(signalled_thread(process), "native")[-4:] == ["main", "die", "fault", "store"]


@pytest.mark.guests("5.10", "6.1")
def test_files_that_the_core_has_no_page_of_get_a_warning(crashed):
    process = crashed("fault", before="echo 3 >/proc/self/coredump_filter")
    assert "the core lacks the build ids of 3 files" in process["said"]
    assert names(signalled_thread(process), "native")[-1] == "store"


@pytest.mark.guests("arm64", "arm64-16k")
@pytest.mark.parametrize("how, calls", [
    ("fault", "die fault store$"), ("overflow", "die( descend)+$"), ("vdso", "die .*clock_gettime"),
    ("handler", r"die fault_into_handler fault store \S+ handle abort")])
def test_crashes_on_arm64(crashed, how, calls):
    process = crashed(how, "in thread")
    thread, reader = signalled_thread(process), process["threads"][1]
    assert re.search(calls, " ".join(names(thread, "native"))) and not names(thread, "marker")
    assert (thread["state"], thread.get("syscall")) == ("unknown", None)
    assert reader["syscall"]["name"] == "read" and reader["syscall"]["object"] in ("fd 3", "fd 4")


@pytest.mark.guests("arm64")
@pytest.mark.parametrize("version", ["debian", *arm64.CONDA_VERSIONS])
def test_python_on_arm64_is_as_in_a_live_dump(guest, version):
    python = DEBIAN_PYTHON if version == "debian" else arm64.conda_interpreter(version)
    result = guest.run("sh", "-c", STOPPING, guest.stacktap, python, "-B", DUMPED / "hung.py", 1)
    [live], [dead] = (each["processes"] for each in json.loads(result.stdout))
    assert user_frames(dead) == user_frames(live)
    for key in "name", "gil", "syscall", "waits_for":
        assert [each.get(key) for each in dead["threads"]] == \
            [each.get(key) for each in live["threads"]]
    assert names(dead["threads"][1])[-2:] == ["transfer", "block_on"]
    assert dead["threads"][1]["syscall"]["name"] == "futex"


def findings_of_stuck(guest, stacktap, write, command, is_python):
    result = guest.run("env", f"WRITE={write}", "sh", "-c", STUCK, stacktap, *command)
    threads, _, text = result.stdout.partition("\n")
    assert text, result.stderr
    named = {int(tid): name for tid, name in re.findall(r"(\d+) (\S+)", threads)}
    found = findings_in(text, None if is_python else named)
    return found.waits, found.deadlocks


@pytest.mark.guests("arm64")
@pytest.mark.parametrize("writer", ["kernel", "gdb"])
@pytest.mark.parametrize("program", ["mutexes", "python"])
def test_deadlocks_on_arm64(guest, compiled, program, writer):
    write = "kill -ABRT $!; wait"
    if writer == "gdb":
        root = arm64.root_of("arm64-gdb")
        write = f"LD_LIBRARY_PATH={root}/usr/lib/aarch64-linux-gnu:{root}/lib/aarch64-linux-gnu " \
            f"{root}/usr/bin/gdb -nx -batch -readnever -p $! -ex 'generate-core-file core'"
    command, waits = [DEBIAN_PYTHON, "-B", SCENES, *DEADLOCKED], merged(DEADLOCKED)
    if program == "mutexes":
        command, waits = [compiled(MUTEXES, compiler=guest.compiler)], GLIBC_WAITS
    assert findings_of_stuck(guest, guest.stacktap, write, command, program == "python") == \
        (waits, cycles_in(waits))


@pytest.mark.guests("arm64")
@pytest.mark.parametrize("program", ["python", "fail", "restart"])
def test_a_deadlock_through_a_handler_on_arm64(guest, compiled, program):
    command = [DEBIAN_PYTHON, "-B", HANDLED_PYTHON] if program == "python" \
        else [compiled(HANDLED_C, compiler=guest.compiler), program]
    assert findings_of_stuck(guest, guest.stacktap, "kill -ABRT $!; wait", command,
                             program == "python") == (HANDLED_WAITS, cycles_in(HANDLED_WAITS))


@pytest.mark.unsanitized
@pytest.mark.guests("arm64", ci=())
@pytest.mark.parametrize("tool", ["cat", "gzip -1"])
def test_the_one_file_on_arm64(guest, tool):
    write = f"kill -ABRT $!; wait; {tool} <core >packed; mv packed core"
    assert findings_of_stuck(guest, guest.stacktap.parent / "static/stacktap", write,
                             [DEBIAN_PYTHON, "-B", HANDLED_PYTHON], True) == \
        (HANDLED_WAITS, cycles_in(HANDLED_WAITS))
