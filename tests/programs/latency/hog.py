"""One thread hogs the GIL, another computes without it, and three starve.

usage: hog.py computes|sleeps|dozes

After a line of input it plays, and prints what it measured as JSON. It runs on Python 2.7 too.
"""
import ctypes
import hashlib
import itertools
import json
import os
import sys
import threading
import time


def parent_cpu_time():
    with open("/proc/%d/stat" % os.getppid()) as stat:
        return sum(map(float, stat.read().rpartition(")")[2].split()[11:13])) / 100


NAP = 0.002
parent_began = parent_cpu_time() if sys.argv[1] == "dozes" else None
holding_libc = ctypes.PyDLL(None)
holds, waits, over = [], [], []
data = b"x" * 20000000


def computes():
    sum(itertools.repeat(1, 10000000))


def sleeps():
    holding_libc.usleep(60000)


def dozes():
    """For a slow machine, as stacktap's command: the threads that wait stay still, too."""
    sys.setswitchinterval(1000)
    # After two costly ticks the next can be 7.5 times their CPU time away.
    holding_libc.sleep(3 + int(7.5 * (parent_cpu_time() - parent_began) + 0.99))


def hog(hold):
    while sum(holds) < 1:
        began = time.time()
        hold()
        holds.append(time.time() - began)
        time.sleep(NAP)
    over.append(True)


def digest():
    while not over:
        hashlib.sha256(data)


def starve():
    while not over:
        began = time.time()
        time.sleep(NAP)
        waits.append(time.time() - began - NAP)


threads = [threading.Thread(target=starve, name="starved") for _ in range(3)]
threads.append(threading.Thread(target=digest, name="digester"))
threads.append(threading.Thread(target=hog, name="hog", args=[globals()[sys.argv[1]]]))
print("ready")
sys.stdout.flush()
sys.stdin.readline()
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps({"held": sum(holds), "longest": max(holds), "starved": sum(waits)}))
sys.stdout.flush()
sys.stdin.readline()
