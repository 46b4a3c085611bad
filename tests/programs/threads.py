"""Run three threads at once: in Python, in zlib with the GIL released, and without any Python.

Prints the name of each Python thread's function and its thread id.

usage: threads.py NATIVE_THREAD_LIBRARY
"""
import ctypes
import os
import sys
import threading
import zlib

from common import say

BLOCK = os.urandom(1 << 20)


def interpreting():
    for _ in range(20000000):
        pass


def compressing():
    for _ in range(16):
        zlib.compress(BLOCK)


def announce_and_call(function):
    say("%s %s" % (function.__name__, os.path.basename(os.readlink("/proc/thread-self"))))
    function()


for work in (interpreting, compressing):
    threading.Thread(target=announce_and_call, args=(work,)).start()
assert ctypes.CDLL(sys.argv[1]).run_native_thread(300) == 0
