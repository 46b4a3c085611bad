"""Be busy DEPTH calls of descend() deep; with "c", each is made by a C function.

usage: recursion.py DEPTH [c]
"""
import sys
import threading

from common import burn

DEPTH = int(sys.argv[1])
THROUGH_C = sys.argv[2:] == ["c"]


def descend(depth):
    if depth == 1:
        return burn(0.25)
    if THROUGH_C:
        return list(map(descend, [depth - 1]))
    return descend(depth - 1)


def root():
    descend(DEPTH)


sys.setrecursionlimit(4 * DEPTH + 100)
threading.stack_size(64 << 20)
threading.Thread(target=root).start()
