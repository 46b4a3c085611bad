"""Mounts that only this process, and those that it starts, can see."""
import contextlib
import ctypes
import os

CLONE_NEWNS = 0x20000
MS_REC, MS_SLAVE = 0x4000, 0x80000
MNT_DETACH = 2

libc = ctypes.CDLL(None, use_errno=True)


def check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def make_mounts_private():
    check(libc.unshare(CLONE_NEWNS))
    check(libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_SLAVE), None))


def detach(directory):
    check(libc.umount2(bytes(directory), MNT_DETACH))


@contextlib.contextmanager
def hidden(directory):
    """Make a directory look empty."""
    make_mounts_private()
    check(libc.mount(b"hidden", bytes(directory), b"tmpfs", ctypes.c_ulong(0), None))
    try:
        yield
    finally:
        detach(directory)
