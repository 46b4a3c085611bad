"""Hold the GIL in known ways. usage: holds.py naps|lends|keeps PARKED_THREADS

After a line of input it plays, and prints a bound on the longest time for which the GIL was held.
"""
import itertools
import os
import sys
import threading
import time
import zlib

# Spans of time within each of which the GIL was free or changed hands.
breaks = []
is_over = False
data = os.urandom(200000)


def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def nap():
    """The clock is read with the GIL, so only both readings together enclose the break."""
    start = time.monotonic()
    time.sleep(0.002)
    breaks.append((start, time.monotonic()))


def naps():
    for _ in range(300):
        compute(0.002)
        nap()


def borrow():
    while not is_over:
        time.sleep(0.004)
        breaks.append((time.monotonic(),) * 2)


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
nap()
globals()[sys.argv[1]]()
is_over = True
nap()
breaks.sort()
print(max(end - start for (start, _), (_, end) in zip(breaks, breaks[1:])), flush=True)
input()
