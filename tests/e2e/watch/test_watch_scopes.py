"""Python's exceptions under `-a`, `--match` and `--cgroup`."""
import json
import os
import signal

import pytest

from harness.hosts import Host
from harness.processes import read_until
from harness.sandbox import child_of
from harness.tools import DEBIAN_PYTHON
from harness.watching import events_of

# It raises its name all the time, and ends with it after a line of input.
PROGRAM = """if 1:
    import select, sys
    print("ready", flush=True)
    while not select.select([0], [], [], 0.02)[0]:
        try: raise FloatingPointError(sys.argv[1])
        except Exception: pass
    raise KeyError(sys.argv[1])"""


@pytest.mark.quick("-a")
@pytest.mark.parametrize("flag", ["-a", "--match", "--cgroup"])
def test_processes_that_run_and_that_come(spawn, stacktap, flag):
    with Host(spawn, stacktap) as host:
        def start(group, name):
            return host.contain(group, DEBIAN_PYTHON, "-c", PROGRAM, f"{group}_{name}")
        processes = [start("other", "old"), start("chosen", "old")]
        scope = {"-a": (), "--match": ("chosen_[on]",), "--cgroup": (host.cgroups / "chosen",)}
        watch = stacktap.start("watch", flag, *scope[flag], "--on", "raise:FloatingPointError",
                               "--on", "uncaught", "-f", "json", under=host.enter)
        read_until(watch.stderr.fileno(), b"Ctrl-C ends it\n")
        processes.append(start("chosen", "new"))
        events = []
        while not events or events[-1]["message"] != "chosen_new":
            events.append(json.loads(watch.read_line()))
        for process in processes:
            process.finish(1, "\n")
        os.kill(child_of(watch.pid), signal.SIGTERM)
        events += events_of(watch.finish())
    expected = {"chosen_old": processes[1].inner_pid, "chosen_new": processes[2].inner_pid}
    if flag == "-a":
        expected["other_old"] = processes[0].inner_pid
    assert {(event["message"].strip("'"), event["pid"]) for event in events} == \
        set(expected.items())
    assert sorted(event["message"] for event in events if event["on"] == "uncaught") == \
        sorted(map(repr, expected))
