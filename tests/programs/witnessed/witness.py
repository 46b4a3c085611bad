"""Has faulthandler print a thread's traceback again and again, on a signal that a timer sends."""
import ctypes
import faulthandler
import os
import signal
import struct
import sys
import threading
import time

SIGNAL = signal.SIGRTMIN + 5
SIGEV_THREAD_ID = 4
PERIOD_NS = 2_000_000


def begin(with_timer=True):
    """Say "ready", wait for a line, and then have the calling thread witnessed.

    Only one thread gets the signal, so tracebacks come one after another. The timer counts the
    thread's CPU time, so it finds the thread running, and a loaded machine changes nothing.
    """
    faulthandler.register(SIGNAL, file=int(os.environ.get("WITNESS_FD", 2)), all_threads=False)
    print("ready", flush=True)
    sys.stdin.readline()
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    if not with_timer:
        return

    library = ctypes.CDLL("librt.so.1")
    timer = ctypes.c_void_p()
    event = struct.pack("Piii44x", 0, SIGNAL, SIGEV_THREAD_ID, threading.get_native_id())
    assert library.timer_create(time.CLOCK_THREAD_CPUTIME_ID, event, ctypes.byref(timer)) == 0
    assert library.timer_settime(timer, 0, struct.pack("4l", 0, PERIOD_NS, 0, PERIOD_NS), None) == 0
