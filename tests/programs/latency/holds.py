"""Hold the GIL in known ways. usage: holds.py naps|lends|keeps PARKED_THREADS

After a line of input it plays, and prints a bound on the longest time for which the GIL was held.
"""
import itertools
import os
import sys
import threading
import time
import zlib

# Times at which the GIL was free or had just changed hands.
breaks = []
is_over = False
data = os.urandom(200000)


def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def naps():
    """It is free while this thread sleeps."""
    for _ in range(300):
        compute(0.002)
        time.sleep(0.002)
        breaks.append(time.monotonic())


def borrow():
    while not is_over:
        time.sleep(0.004)
        breaks.append(time.monotonic())


def lends():
    """Another thread has it for a moment, mostly while this one computes without it."""
    threading.Thread(target=borrow, daemon=True).start()
    for _ in range(700):
        compute(0.002)
        zlib.crc32(data)


def keeps():
    sum(itertools.repeat(1, 100000000))


threading.stack_size(256 << 10)
never = threading.Event()
for _ in range(int(sys.argv[2])):
    threading.Thread(target=never.wait, daemon=True).start()
print("ready", flush=True)
input()
breaks.append(time.monotonic())
globals()[sys.argv[1]]()
is_over = True
breaks.append(time.monotonic())
breaks.sort()
print(max(later - earlier for earlier, later in zip(breaks, breaks[1:])), flush=True)
input()
