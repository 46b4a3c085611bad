"""Runs a function while a page of its file's name cannot be read, as when the kernel moves it."""
import ctypes
import mmap

from common import burn

FILE = "f" * 3 * mmap.PAGESIZE
scope = {"burn": burn}
exec(compile("def named(): burn(0.2)", FILE, "exec"), scope)
named = scope["named"]


def protect(rights):
    page = id(named.__code__.co_filename) // mmap.PAGESIZE + 1
    address = ctypes.c_void_p(page * mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, rights) == 0


def absent():
    named()


def present():
    named()


protect(0)
absent()
protect(mmap.PROT_READ | mmap.PROT_WRITE)
present()
