"""Python calls C, which calls Python, which calls C.

Outermost first: main > sort_in_c > (libffi, libc's qsort) > compare > checksum > (zlib).
Distributions build libc, libffi and zlib without frame pointers.

usage: sandwich.py CPU_SECONDS
"""
import ctypes
import os
import sys
import zlib

from common import cpu_time

BLOCK = b"0123456789abcdef" * 2048
libc = ctypes.CDLL(None)
int_pointer = ctypes.POINTER(ctypes.c_int)


def checksum():
    return len(zlib.compress(BLOCK))


@ctypes.CFUNCTYPE(ctypes.c_int, int_pointer, int_pointer)
def compare(left, right):
    checksum()
    return left[0] - right[0]


def sort_in_c():
    values = (ctypes.c_int * 16)(*range(16, 0, -1))
    libc.qsort(values, ctypes.c_size_t(16), ctypes.c_size_t(4), compare)


def main(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        sort_in_c()


main(float(sys.argv[1]))
os._exit(0)  # An orderly end would run zlib's finalizer, outside the sandwich.
