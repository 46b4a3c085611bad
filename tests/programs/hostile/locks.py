"""Print "ready", with a thread that waits for a lock amid memory that has been tampered with.

Nothing that was changed is used again, so the interpreter does not notice. For 3.11 and glibc.

usage: locks.py constants | names | handlers | stack_size | thread_ring
"""
import ctypes
import os
import sys
import threading
import time

TUPLE_ITEMS, BYTES_CONTENTS, CODE_STACK_SIZE, RLOCK_OWNER = 24, 32, 68, 24
THREAD_LINKS = {"x86_64": 0x2c0, "aarch64": 0xc0}[os.uname().machine]


def put(address, value):
    ctypes.c_uint64.from_address(address).value = value


def hold():
    with lock:
        inside.set()
        time.sleep(1e6)


def wait():
    with lock:
        pass


def unlock(other):
    other.release()


def constants():
    """Code that has itself as each of its constants."""
    code = unlock.__code__ = unlock.__code__.replace(co_consts=tuple(range(1000)))
    for i in range(1000):
        put(id(code.co_consts) + TUPLE_ITEMS + 8 * i, id(code))


def names():
    """Far more names than the memory that they take, since all the code shares them."""
    code = wait.__code__.replace(co_names=tuple(f"name{i}" for i in range(4000)))

    def copies(inner):
        return code.replace(co_consts=tuple(inner() for _ in range(150)))
    unlock.__code__ = copies(lambda: copies(code.replace))


def handlers():
    """One entry for all instructions, with the true depth, whose handler is among them."""
    table = hold.__code__.co_exceptiontable
    ctypes.memmove(id(table) + BYTES_CONTENTS, bytes([0x80, 0x7f, 0x3f, 1, 3]), 5)


def stack_size():
    size = ctypes.c_int.from_address(id(hold.__code__) + CODE_STACK_SIZE)
    assert size.value == hold.__code__.co_stacksize
    size.value = -1


def thread_ring():
    """An owner that is no thread, and a list of threads that never comes round."""
    put(id(lock) + RLOCK_OWNER, 1 << 40)
    put(holder.ident + THREAD_LINKS, holder.ident + THREAD_LINKS)


lock = threading.RLock() if sys.argv[1] == "thread_ring" else threading.Lock()
inside = threading.Event()
holder = threading.Thread(target=hold, name="holder")
holder.start()
inside.wait()
threading.Thread(target=wait, name="waiter").start()
globals()[sys.argv[1]]()
print("ready", flush=True)
time.sleep(1e6)
