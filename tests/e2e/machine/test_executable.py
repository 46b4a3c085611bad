"""The label `executable`, and what a process is called when its first thread renames itself."""
import contextlib
import json
import os
import re
import shutil

import pytest

from harness.agent import Agent
from harness.processes import wait_for_cpu
from harness.tmux import Tmux
from harness.tools import DEBIAN_PYTHON, STACKTAP, conda_prefix

PYTHON = DEBIAN_PYTHON.resolve().name
PR_SET_THP_DISABLE = 41
BUSY_NODE = "console.log('ready'); for (;;) Math.random()"


def pairs(profile):
    """Inside an exec, the two names change a moment apart."""
    return {(sample.labels["process"], sample.labels.get("executable"))
            for sample in profile.samples if not sample.has("[truncated: exec]")}


def test_across_forks_and_execs_of_short_processes(stacktap, compiled, tmp_path):
    shutil.copy("/bin/dash", tmp_path / "shell")
    shutil.copy(compiled("spin.c"), tmp_path / "a-name-of-over-fifteen-bytes")
    shutil.copy(compiled("spin.c"), tmp_path / ("x" * 70))
    os.symlink("x" * 70, tmp_path / "link")
    profile = stacktap.record("--", "./shell", "-c", """for turn in 1 2 3 4 5 6 7 8 9 10; do
            (i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done; exec ./a-name* 0.005); ./link 0.005
        done""")
    assert pairs(profile) == {("shell", "shell"), ("link", "x" * 63),
                              ("a-name-of-over-", "a-name-of-over-fifteen-bytes")}


def test_while_a_process_gives_back_its_memory(stacktap):
    """Huge pages would go back between two samples."""
    profile = stacktap.record("--", DEBIAN_PYTHON, "-c", f"""import ctypes, os
ctypes.CDLL(None).prctl({PR_SET_THP_DISABLE}, 1, 0, 0, 0)
held = b'x' * (200 << 20)
os._exit(0)""")
    assert profile.having("[truncated: exit]").label_values("executable") == {PYTHON}


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_file_that_is_deleted_or_replaced(stacktap, target, compiled, tmp_path, mode):
    pids = [target(shutil.copy(compiled("spin.c"), tmp_path / name)).pid
            for name in ("deleted", "replaced")]
    (tmp_path / "deleted").unlink()
    os.rename(shutil.copy("/bin/true", tmp_path / "new"), tmp_path / "replaced")
    profile = stacktap.record_while_running(pids, "--mode", mode, "-p", pids[0], "-p", pids[1],
                                            cpu=0.05)
    assert pairs(profile) == {("deleted", "deleted"), ("replaced", "replaced")}


def test_a_file_that_is_renamed_meanwhile(stacktap, tmp_path):
    shutil.copy("/bin/dash", tmp_path / "shell")
    profile = stacktap.record("--", "./shell", "-c", """mv shell shell.old
        (i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done); true""")
    assert profile.labelled(process="shell").label_values("executable") == {"shell"}


def test_in_dumps_and_events(stacktap, spinner):
    dump = json.loads(stacktap.run("dump", "-f", "json", spinner.pid).stdout)
    assert dump["processes"][0]["executable"] == PYTHON
    event = json.loads(stacktap.run("watch", "--on", "signal:USR1", "-f", "json", "--", "dash",
                                    "-c", "trap : USR1; kill -USR1 $$").stdout)
    assert event["executable"] == "dash"


@pytest.mark.full
def test_node_is_known_by_its_program(stacktap, spawn, target, spinner, store, tmp_path):
    node = target(conda_prefix("node") / "bin/node", "-e", BUSY_NODE)
    profile = stacktap.record_while_running([node.pid, spinner.pid], "-p", node.pid,
                                            "-p", spinner.pid, cpu=0.1)
    assert pairs(profile.labelled(pid=node.pid)) == {("MainThread", "node")}

    (tmp_path / "both.pb.gz").write_bytes(profile.stored)
    report = stacktap.run("convert", "both.pb.gz", "-f", "text").stdout
    assert "[process node]" in report and "[process MainThread]" not in report
    assert f"MainThread (pid {node.pid})" not in report
    for condition in ("process=node", "process~^node$", "process=MainThread", "executable=node"):
        kept = stacktap.run("convert", "both.pb.gz", "-f", "folded", "--where", condition,
                            "--group-by", "process").stdout
        assert {line.partition(";")[0] for line in kept.splitlines()} == {"[process node]"}

    for flags, service in (((), "MainThread"), (("--service-from", "workload"), "node")):
        parca = store("parca").start()
        agent = Agent(stacktap, "-p", node.pid, *parca.flags, *flags)
        wait_for_cpu(node.pid, 0.05)
        agent.stop()
        assert {push.labels["service_name"] for push in parca.accepted} == {service}

    with contextlib.closing(Tmux(spawn, tmp_path)) as tmux:
        tmux.run(STACKTAP, "top", "-p", node.pid, "--view", "processes")
        tmux.wait_for(lambda screen: re.search(rf" node +pid {node.pid}", screen))
