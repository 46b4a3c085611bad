"""Run a command in a new time namespace. usage: shift_clocks.py SECONDS COMMAND...

Unlike unshare(1) it needs no fork on any kernel, so the command keeps this process's id.
"""
import ctypes
import os
import sys

CLONE_NEWTIME = 0x80

libc = ctypes.CDLL(None)
assert libc.unshare(CLONE_NEWTIME) == 0
with open("/proc/self/timens_offsets", "w") as offsets:
    offsets.write(f"monotonic {sys.argv[1]} 500000000\nboottime {sys.argv[1]} 500000000\n")
assert libc.setns(os.open("/proc/self/ns/time_for_children", os.O_RDONLY), CLONE_NEWTIME) == 0
os.execvp(sys.argv[2], sys.argv[2:])
