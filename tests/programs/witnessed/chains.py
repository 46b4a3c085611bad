"""Runs known chains of Python and native calls, for ever: chains.py LIBRARY [raise]

A function's name says where it stands in its chain, and tests/truth/truth_order.py lists the
chains. With "raise" the signal comes from the end of each chain, and not from a timer.
"""
import asyncio
import ctypes
import sys

import witness

library = ctypes.PyDLL(sys.argv[1])
for function in "c_outer", "c_sort", "c_next", "c_close":
    getattr(library, function).argtypes = [ctypes.py_object]
library.c_throw.argtypes = [ctypes.py_object] * 2


def leaf():
    library.c_leaf()


def compare():
    leaf()


def key(_):
    library.c_sort(compare)


def relay():
    sorted([0], key=key)


def called_back():
    relay()


def callbacks():
    library.c_outer(called_back)


def source():
    while True:
        leaf()
        yield


def pulling():
    items = source()
    while True:
        library.c_next(items)
        yield


def looping():
    for _ in pulling():
        yield


def delegating():
    yield from looping()


def generators():
    library.c_next(delegation)


def catching():
    while True:
        try:
            yield
        except KeyError:
            leaf()


def passing():
    yield from catching()


def receiving():
    yield from passing()


def throw():
    library.c_throw(reception, KeyError)


def closed_first():
    try:
        yield
    finally:
        leaf()


def closed_last():
    try:
        yield from closed_first()
    finally:
        leaf()


def close():
    chain = closed_last()
    library.c_next(chain)
    library.c_close(chain)


async def query():
    try:
        await asyncio.get_running_loop().create_future()
    finally:
        leaf()


async def handler():
    await query()


async def request():
    await handler()


async def canceller():
    tasks = []
    for _ in range(rounds):
        tasks.append(asyncio.ensure_future(request()))
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


def cancellation():
    loop.run_until_complete(canceller())


loop = asyncio.new_event_loop()
delegation = delegating()
reception = receiving()
next(reception)

raises = sys.argv[2:] == ["raise"]
rounds = 1 if raises else 50
witness.begin(with_timer=not raises)
ctypes.c_int.in_dll(library, "leaf_signal").value = witness.SIGNAL * raises
while True:
    for scene in callbacks, generators, throw, close:
        for _ in range(rounds):
            scene()
    cancellation()
