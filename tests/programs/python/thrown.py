"""Comes to rest while an exception passes down a chain of generators: thrown.py LIBRARY SCENE

LIBRARY is built from witnessed/chains.c. First it prints "ready" and then, as the interpreter lists
them, the names of the frames that it comes to rest in.
"""
import asyncio
import ctypes
import functools
import sys
import time
import traceback

library = ctypes.PyDLL(sys.argv[1])
library.c_throw.argtypes = [ctypes.py_object] * 2
library.c_close.argtypes = library.pause.argtypes = [ctypes.py_object]


def rest():
    print("ready")
    print(*[frame.name for frame in traceback.extract_stack()], flush=True)
    time.sleep(1000)


def last():
    try:
        yield
    finally:
        rest()


def middle(delegate):
    yield from delegate


def first(delegate):
    yield from middle(delegate)


def started(delegate):
    generator = first(delegate)
    next(generator)
    return generator


class Delegate:
    """An iterator whose throw() is native."""

    def __init__(self, throw):
        self.throw = throw

    def __iter__(self):
        return self

    def __next__(self):
        return None


def throw():
    library.c_throw(started(last()), KeyError)


def close():
    library.c_close(started(last()))


def rest_in_native_code():
    print("ready", flush=True)
    library.c_throw(started(Delegate(library.pause)), KeyError)


def throw_again_from_native_code():
    throw_again = functools.partial(library.c_throw, started(last()))
    library.c_throw(started(Delegate(throw_again)), KeyError)


async def query():
    try:
        await asyncio.sleep(1000)
    finally:
        rest()


async def handler():
    await query()


async def request():
    await handler()


async def canceller():
    task = asyncio.ensure_future(request())
    await asyncio.sleep(0)
    task.cancel()
    await task


def cancel():
    asyncio.run(canceller())


globals()[sys.argv[2]]()
