"""Print "ready", then make something new without end.

usage: floods.py stacks | threads | code | names | mappings
"""
import ctypes
import itertools
import mmap
import os
import random
import sys
import threading


def work():
    for _ in range(10000):
        pass


def left(depth):
    return random.choice((left, right))(depth - 1) if depth else work()


def right(depth):
    return random.choice((left, right))(depth - 1) if depth else work()


def stacks(_):
    left(150)


def threads(_):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def code(serial):
    name = f"made_{serial}_" + "x" * 900
    made = work.__code__.replace(co_name=name, co_qualname=name, co_filename=name * 4)
    exec(made, {})


def names(serial, prctl=ctypes.CDLL(None).prctl):
    prctl(15, b"name %d" % serial)  # PR_SET_NAME
    work()


def mappings(serial, kept=[None] * 5000):
    file = os.memfd_create(f"code-{serial}")
    os.ftruncate(file, mmap.PAGESIZE)
    kept[serial % 500] = mmap.mmap(file, 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)
    kept[500 + serial % 4500] = mmap.mmap(-1, 1, prot=mmap.PROT_READ | mmap.PROT_EXEC)
    os.close(file)


step = globals()[sys.argv[1]]
print("ready", flush=True)
for serial in itertools.count():
    step(serial)
