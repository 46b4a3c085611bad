"""One dump of 1,000 threads that wait for one lock, against one of as many that sleep"""
import os
import subprocess

from harness.dumps import wait_until_still
from harness.locks import SCENES
from harness.tools import DEBIAN_PYTHON, STACKTAP


def milliseconds_for(spawn, scene):
    target = spawn(DEBIAN_PYTHON, SCENES, scene)
    target.read_line()
    wait_until_still(target.pid)
    _, status, usage = os.wait4(spawn(STACKTAP, "dump", target.pid,
                                      stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    target.kill()
    return 1e3 * (usage.ru_utime + usage.ru_stime)


def measure(spawn, directory):
    asleep, waiting = (milliseconds_for(spawn, scene) for scene in ("sleepers", "crowd"))
    yield "sleeping: CPU time", asleep, "ms"
    yield "waiting for a lock: CPU time", waiting, "ms"
    yield "waiting against sleeping", waiting / asleep, "x"
