"""usage: run.py LIBRARY STATEMENT...

Prints "ready", and at each line of input runs the next statement and prints "done".
"""
import ctypes
import faulthandler
import os
import resource
import signal
import sys
import threading

NAMES = {"os": os, "signal": signal, "faulthandler": faulthandler, "threading": threading,
         "ctypes": ctypes}


def inner(statement):
    exec(statement, NAMES)


def outer(statement):
    inner(statement)


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
if sys.argv[1]:
    NAMES["library"] = ctypes.CDLL(sys.argv[1])
print("ready", flush=True)
for step in sys.argv[2:]:
    sys.stdin.readline()
    outer(step)
    print("done", flush=True)
