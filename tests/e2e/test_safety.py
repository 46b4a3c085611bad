"""However stacktap ends, the target runs on and nothing is left behind.

STACKTAP_KILLS sets how often each command is killed.
"""
import os
import random
import re
import signal
import time
from pathlib import Path

import pytest

from harness import bpf_objects
from harness.processes import exact_cpu_seconds, wait_for_cpu, wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP

KILLS = int(os.environ.get("STACKTAP_KILLS", 4))
VERIFIER_LIMIT = 1_000_000

COMMANDS = {
    "dump": "dump --locals -o out.txt {pid}",
    "record": "record -r 999 -d 100ms -o out.pb.gz -p {pid}",
    "wall": "record --mode wall -r 999 -d 100ms -o out.pb.gz -p {pid}",
    "top": "top --interval 100ms -d 200ms -p {pid}",
    "serve": "serve --listen 127.0.0.1:0 -d 200ms -p {pid}",
}


def has_ended(process):
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def kill_after(process, cpu):
    """Kill it once it has used that much CPU time. Return the BPF objects it was seen with."""
    held = set()
    while not has_ended(process) and exact_cpu_seconds(process.pid) < cpu:
        held |= bpf_objects.held_by(process.pid)
        time.sleep(0.002)
    os.kill(process.pid, signal.SIGSTOP)
    held |= bpf_objects.held_by(process.pid)
    os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: has_ended(process), "it has ended")
    return held


def assert_released(held):
    wait_until(lambda: not any(bpf_objects.exists(*pair) for pair in held),
               "the kernel has freed every BPF object")


@pytest.mark.parametrize("command", COMMANDS)
def test_killed_at_any_moment(stacktap, target, tmp_path, command):
    victim = target(DEBIAN_PYTHON, PROGRAMS / "spin.py")
    words = COMMANDS[command].format(pid=victim.pid).split()
    environment = os.environ | {"TMPDIR": str(tmp_path)}

    whole = stacktap.start(*words, env=environment)
    held = kill_after(whole, float("inf"))
    lifetime = exact_cpu_seconds(whole.pid)
    whole.finish()
    assert {kind for kind, _ in held} == {"prog", "map", "link"}
    results = {path: path.stat().st_size for path in tmp_path.iterdir()}

    # Most of a short run goes into loading, so the later part gets more than its share.
    for _ in range(KILLS):
        process = stacktap.start(*words, env=environment)
        held |= kill_after(process, lifetime * random.random() ** 0.4)
        process.communicate()
        assert set(tmp_path.iterdir()) == set(results)
        assert all(path.stat().st_size for path in results)
        assert not re.search(r"State:\t[tTZ]", Path(f"/proc/{victim.pid}/status").read_text())
    assert_released(held)
    wait_for_cpu(victim.pid, 0.02)


def test_a_launched_command_outlives_it(stacktap, tmp_path):
    recording = stacktap.start_recording("--", DEBIAN_PYTHON, "-c",
                                         "print('ready', flush=True); print(input())")
    assert recording.read_line() == "ready"
    held = bpf_objects.held_by(recording.pid)
    assert held and all(bpf_objects.exists(*pair) for pair in held)
    recording.kill()
    assert_released(held)
    assert recording.finish(-signal.SIGKILL, "alive\n").stdout == "alive\n"
    assert list(tmp_path.iterdir()) == []


# The command looks at its parent, which is stacktap with every program loaded.
SHOW_DESCRIPTORS = (STACKTAP, "record", "--mode", "wall", "--max-depth", 32768, "--max-stack-bytes",
                    "8M", "-o", "out.pb.gz", "--", "sh", "-c", "cat /proc/$PPID/fdinfo/*; true")


def assert_verifier_has_room(result):
    counts = [int(text) for text in re.findall(r"verified_insns:\t(\d+)", result.stdout)]
    print("VERIFIED", sorted(counts))
    assert len(counts) >= 5, result.stderr
    assert max(counts) < VERIFIER_LIMIT / 2


def test_the_verifier_has_room(spawn):
    assert_verifier_has_room(spawn(*SHOW_DESCRIPTORS).finish())


def test_older_verifiers_have_room(guest, tmp_path):
    assert_verifier_has_room(guest.run(*SHOW_DESCRIPTORS, cwd=tmp_path))
