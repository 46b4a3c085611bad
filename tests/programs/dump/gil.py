"""The main thread sleeps without releasing the GIL. One thread wants that, and one wants a lock."""
import ctypes
import os
import sys
import threading

libc = ctypes.PyDLL(None)
lock = threading.Lock()


def wants_lock():
    lock.acquire()


def wants_gil():
    os.read(0, 1)
    while True:
        pass


def hog():
    os.write(1, b"ready\n")
    os.read(int(os.environ["GO"]), 1)
    libc.pause()


# Under emulation no thread can be read in the 5 ms for which it waits at a time.
if "SWITCH_INTERVAL" in os.environ:
    sys.setswitchinterval(float(os.environ["SWITCH_INTERVAL"]))
lock.acquire()
for function in (wants_lock, wants_gil):
    threading.Thread(name=function.__name__, target=function).start()
hog()
