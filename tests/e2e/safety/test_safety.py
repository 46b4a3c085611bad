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

from harness import bpf_objects, pprof
from harness.processes import exact_cpu_seconds, wait_for_cpu, wait_until
from harness.tools import DEBIAN_PYTHON

KILLS = int(os.environ.get("STACKTAP_KILLS", 3))

COMMANDS = {
    "dump": "dump --locals -o out.pb.gz {pid}",
    "record": "record -r 999 -d 100ms -o out.pb.gz -p {pid}",
    "wall": "record --mode wall -r 999 -d 100ms -o out.pb.gz -p {pid}",
    "top": "top --interval 100ms -d 200ms -p {pid}",
    "serve": "serve --listen 127.0.0.1:0 --dir . --interval 100ms -d 300ms -p {pid}",
    "watch": "watch --on crash --on stall:1h --on call:libc:clock_gettime -d 200ms -o out.pb.gz "
             "-p {pid}",
    "doctor": "doctor {pid}",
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


def take_results(folder):
    """Remove every file, each of which must be a whole profile under its final name."""
    paths = list(folder.iterdir())
    for path in paths:
        assert re.fullmatch(r"(out|stacktap-[\dTZ.]+)\.pb\.gz", path.name)
        assert pprof.read(path).sample_types
        path.unlink()
    return len(paths)


def kill_repeatedly(stacktap, folder, words, check=lambda: None):
    """Return the BPF objects of all runs. The first is left to finish, and gives the time scale."""
    held, lifetime = set(), None
    for _ in range(1 + KILLS):
        process = stacktap.start(*words, env=os.environ | {"TMPDIR": str(folder)})
        if lifetime:
            # Most of a short run goes into loading, so the later part gets more than its share.
            held |= kill_after(process, lifetime * random.random() ** 0.4)
            process.communicate()
            take_results(folder)
        else:
            held |= kill_after(process, float("inf"))
            lifetime = exact_cpu_seconds(process.pid)
            process.finish()
            assert bool(take_results(folder)) == bool({"-o", "--dir"} & set(words))
        check()
    return held


def code_of_libc(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    start, end = (int(text, 16) for text in
                  re.search(r"^(\w+)-(\w+) r-xp .*/libc\.so", maps, re.MULTILINE).groups())
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), end - start, start)


@pytest.mark.quick("record")
@pytest.mark.parametrize("command", COMMANDS)
def test_killed_at_any_moment(stacktap, spinner, tmp_path, command):
    code = code_of_libc(spinner.pid)

    def assert_unharmed():
        assert not re.search(r"State:\t[tTZ]", Path(f"/proc/{spinner.pid}/status").read_text())
        wait_until(lambda: code_of_libc(spinner.pid) == code, "no probe is left in the target")

    held = kill_repeatedly(stacktap, tmp_path, COMMANDS[command].format(pid=spinner.pid).split(),
                           assert_unharmed)
    assert {kind for kind, _ in held} >= {"map"} | (set() if command == "doctor" else
                                                    {"prog", "link"})
    assert_released(held)
    wait_for_cpu(spinner.pid, 0.02)


@pytest.mark.slow
def test_convert_killed_at_any_moment(stacktap, tmp_path, tmp_path_factory):
    source = tmp_path_factory.mktemp("input") / "many.folded"
    source.write_text("".join(f"main;f{number % 97};g{number} 1\n" for number in range(10000)))
    assert not kill_repeatedly(stacktap, tmp_path, ["convert", source, "-o", "out.pb.gz"])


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
