"""Be busy under a stack that is too large for one piece of a record, in Python and in C.

usage: long_stack.py CPU_SECONDS PLAIN_CALLS CALLS_THROUGH_C
"""
import sys
import time


def bottom():
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        sum(range(1000))


def through_c(depth):
    return list(map(through_c, [depth - 1])) if depth > 1 else bottom()


def plain(depth):
    return plain(depth - 1) if depth > 1 else through_c(int(sys.argv[3]))


sys.setrecursionlimit(100_000)
plain(int(sys.argv[2]))
