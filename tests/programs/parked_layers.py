"""Park threads in stacks of several shapes, print "ready", and wait for a line of input."""
import ctypes
import gc
import mmap
import sys
import threading

from common import say

libc = ctypes.CDLL(None)
arrived = threading.Semaphore(0)
kept = []


def park(*_):
    arrived.release()
    libc.pause()


def under_qsort():
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(park)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)


def in_a_collection():
    class Cycle:
        __del__ = park

    cycle = Cycle()
    cycle.itself = cycle
    del cycle
    gc.collect()


def under_generated_code():
    code = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE, prot=7)
    code.write(bytes.fromhex("55 4889e5 ffd7 5d c3"))  # Calls its argument, with a frame pointer.
    kept.append(code)
    call = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
        ctypes.addressof(ctypes.c_char.from_buffer(code)))
    call(ctypes.CFUNCTYPE(None)(park))


gc.disable()
libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
for shape in under_qsort, under_generated_code, in_a_collection:
    threading.Thread(target=shape, daemon=True).start()
    arrived.acquire()
say("ready")
sys.stdin.readline()
