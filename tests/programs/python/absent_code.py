"""Works while its caller's code object cannot be read, as when the kernel moves its page."""
import ctypes
import mmap

from common import burn

mprotect = ctypes.CDLL(None).mprotect


def protect(rights):
    assert mprotect(page, mmap.PAGESIZE, rights) == 0


def absent():
    protect(0)
    burn(0.2)
    protect(mmap.PROT_READ | mmap.PROT_WRITE)


# From 3.11 the bytecode is part of the object, and this much of it gets a mapping of its own.
assert ctypes.CDLL(None).mallopt(-3, 65536) == 1  # M_MMAP_THRESHOLD
scope = {"absent": absent}
exec("def caller():\n" + "    x = 0\n" * 30000 + "    absent()\n", scope)
caller = scope["caller"]
page = ctypes.c_void_p(id(caller.__code__) // mmap.PAGESIZE * mmap.PAGESIZE)
caller()
