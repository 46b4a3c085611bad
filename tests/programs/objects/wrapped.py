"""Block a loop while tasks are suspended behind awaitables that have no frame. For Python 3.11 on.

Expected: by task, its state, the names that its chain must show, and its waiters.

usage: wrapped.py c|python|without-c|uvloop     whose tasks and futures to use
"""
import sys

if sys.argv[1] == "without-c":
    sys.modules["_asyncio"] = None

import asyncio
import collections.abc
import socket

from stage import hold

IN_PYTHON = sys.argv[1] in ("python", "without-c")
Task = asyncio.tasks._PyTask if IN_PYTHON else asyncio.Task
Future = asyncio.futures._PyFuture if IN_PYTHON else asyncio.Future
FUTURE = ["Future.__await__"] * IN_PYTHON
expected = {}
keep = []


class Wrapper(collections.abc.Coroutine):
    """It also holds what is not being awaited."""

    def __init__(self, inner, *others):
        self.decoy = others[0] if others else None
        self.inner = inner
        self.itself = self

    def send(self, value):
        return self.inner.send(value)

    def throw(self, *error):
        return self.inner.throw(*error)

    def __next__(self):
        return self.send(None)

    def __await__(self):
        return self


class Slotted:
    __slots__ = ("inner",)

    def __init__(self, inner):
        self.inner = inner

    def __next__(self):
        return self.inner.send(None)

    def __await__(self):
        return self


class Secretive(Wrapper):
    """What it awaits is in a closure."""

    def __init__(self, inner, decoy):
        self.decoy = decoy
        self.send = lambda value: inner.send(value)


class Stranger:
    """A task by registration alone."""

    def __init__(self):
        self._loop = None


async def leaf(future=None):
    await (future or Future())


async def decoy():
    await Future()


async def outer(awaitable):
    await awaitable


async def spin():
    while True:
        await asyncio.sleep(0)


def start(name, coroutine, chain, state="waiting", waiters=()):
    expected[name] = {"state": state, "chain": chain, "waiters": list(waiters)}
    keep.append(Task(coroutine, name=name))
    return keep[-1]


def suspended(coroutine):
    coroutine.send(None)
    return coroutine


async def main():
    wrapper, leaves = "[awaitable: Wrapper]", ["leaf", *FUTURE]
    start("plain", leaf(), leaves)
    start("wrapped", Wrapper(leaf(), suspended(decoy())), [wrapper, *leaves])
    start("twice", Wrapper(Wrapper(leaf())), [wrapper, wrapper, *leaves])
    start("inside", outer(Slotted(outer(Wrapper(leaf())))),
          ["outer", "[awaitable: Slotted]", "outer", wrapper, *leaves])
    inner = leaf()
    start("holds two links", Wrapper(outer(inner), inner), [wrapper, "outer", *leaves])
    start("secretive", Secretive(leaf(), suspended(decoy())), ["[awaitable: Secretive]"])

    # What this one holds waits for the same future, but on another task's behalf.
    shared = Future()
    others = start("other", leaf(shared), leaves).get_coro()
    start("shares", Secretive(outer(shared), others), ["[awaitable: Secretive]"])

    start("spinning", Wrapper(spin()), [wrapper], "ready")
    start("waits", outer(start("awaited", Wrapper(leaf()), [wrapper, *leaves],
                               waiters=["waits"])), ["outer", *FUTURE])
    keep.append(Task(Wrapper(asyncio.sleep(0)), name="done"))
    keep.append(Task(Wrapper(leaf()), name="cancelled"))
    keep[-1].cancel()
    if sys.argv[1] == "uvloop":
        keep.append(socket.socketpair())
        keep[-1][0].setblocking(False)
        compiled = asyncio.get_running_loop().sock_recv(keep[-1][0], 1)
        start("compiled", outer(compiled), ["outer", "[awaitable: CYTHON]"])
    if sys.argv[2:] == ["stranger"]:
        keep.append(Stranger())
        asyncio.tasks._register_task(keep[-1])
    for _ in range(10):
        await asyncio.sleep(0)
    start("fresh", Wrapper(leaf()), [wrapper], "ready")
    expected["main"] = {"state": "running", "chain": [], "waiters": []}
    hold(expected)


loop = (__import__("uvloop") if sys.argv[1] == "uvloop" else asyncio).new_event_loop()
loop.run_until_complete(Task(Wrapper(main()), name="main", loop=loop))
