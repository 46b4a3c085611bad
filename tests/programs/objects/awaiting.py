"""Block a loop inside one task while others are suspended in every way. For Python 3.8 on.

Expected: each task's state and await chain as the interpreter reports them, and its waiters.

usage: awaiting.py asyncio|uvloop SLEEPERS
"""
import asyncio
import contextlib
import gc
import importlib
import sys
import threading
import types

from stage import hold

HAS_GROUPS = sys.version_info >= (3, 11)

waiters = {}
states = {"main": "running"}
unnamed = {}
loops = []
keep = []


def start(name, coroutine, *waited_by, create=asyncio.create_task):
    waiters[name] = sorted(waited_by)
    keep.append(create(coroutine, name=name))
    return keep[-1]


async def forever():
    await asyncio.sleep(1e6)


class Service:
    async def outer(self):
        async with asyncio.timeout(1e6) if HAS_GROUPS else contextlib.AsyncExitStack():
            for _ in range(2):
                await self.inner()

    async def inner(self):
        await asyncio.Event().wait()


class Awaitable:
    def __await__(self):
        yield from forever().__await__()


@types.coroutine
def yields_from_a_loop():
    """A generator is on top of this one's stack, and is not awaited."""
    for value in (None for _ in iter(int, 1)):
        yield value


async def stream():
    yield 1
    await forever()


async def iterates():
    async for _ in stream():
        pass


async def awaits(awaitable):
    await awaitable


async def recurses(depth):
    await (recurses(depth - 1) if depth else forever())


async def grouped(name, body):
    async with asyncio.TaskGroup() as group:
        for index in range(2):
            start(f"{name} {index}", forever(), [name, "TaskGroup"], create=group.create_task)
        await body


class Subclass(asyncio.Task):
    pass


def start_relations():
    shared = start("shared", forever(), ["first", "await"], ["second", "await"])
    start("first", awaits(shared))
    start("second", awaits(shared))
    gathered = [start(f"gathered {index}", forever(), ["gathers", "gather"]) for index in range(3)]
    start("gathers", awaits(asyncio.gather(gathered[0], asyncio.gather(*gathered[1:]))))
    start("waits", asyncio.wait([start(f"waited {index}", forever(), ["waits", "wait"])
                                 for index in range(2)], timeout=1e6))
    start("times", asyncio.wait_for(start("timed", forever(), ["times", "wait_for"]), 1e6))
    start("shields", awaits(asyncio.shield(start("shielded", forever(), ["shields", "shield"]))))
    if HAS_GROUPS:
        start("closing group", grouped("closing group", asyncio.sleep(0)))
        start("open group", grouped("open group", forever()))


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


def run_other_loop(name):
    """Leave a task suspended on a loop of this thread's."""
    async def prepare():
        start(name, Service().outer())
        await settle()
    loops.append(asyncio.new_event_loop())
    loops[-1].run_until_complete(prepare())


def start_other_threads():
    ended = threading.Thread(target=run_other_loop, args=("of a thread that ended",))
    ended.start()
    ended.join()
    started = threading.Event()
    threading.Thread(daemon=True, target=lambda: (run_other_loop("of another thread"),
                                                  started.set(), threading.Event().wait())).start()
    started.wait()


def chain_of(awaited):
    while awaited is not None:
        for prefix, link in (("cr", "await"), ("gi", "yieldfrom"), ("ag", "await")):
            if frame := getattr(awaited, prefix + "_frame", None):
                code = frame.f_code
                name = getattr(code, "co_qualname", code.co_name)
                yield [name, code.co_name, code.co_filename, frame.f_lineno]
                awaited = getattr(awaited, f"{prefix}_{link}")
                break
        else:
            if type(awaited).__name__ not in ("coroutine_wrapper", "async_generator_asend"):
                return
            awaited = gc.get_referents(awaited)[0]


def describe(task):
    # Asking a task for its default name would turn the number into a string.
    name = unnamed.get(task) or task.get_name()
    state = states.get(name, "waiting")
    return {"name": name, "state": state, "waiters": waiters.get(name, []),
            "frames": [] if state == "running" else list(chain_of(task.get_coro()))}


async def main():
    asyncio.current_task().set_name("main")
    loops.append(asyncio.get_running_loop())
    before = asyncio.create_task(forever())
    unnamed[asyncio.create_task(forever())] = f"Task-{int(before.get_name()[5:]) + 1}"
    start("méthode 🐍", Service().outer())
    start("custom awaitable", awaits(Awaitable()))
    start("async generator", iterates())
    start("deep", recurses(100))
    start("subclass", forever(), create=Subclass)
    start("spinning", awaits(yields_from_a_loop()))
    start("done", asyncio.sleep(0))
    start("cancelled", forever()).cancel()
    in_python = start("pure Python", forever(), create=asyncio.tasks._PyTask)
    start_relations()
    start_other_threads()
    for index in range(int(sys.argv[2])):
        start(f"sleeper {index}", forever())
    await settle()
    start("fresh", forever())
    states.update(spinning="ready", fresh="not started")
    # From 3.14, all_tasks() leaves out those that are written in Python.
    tasks = {task for loop in loops for task in asyncio.all_tasks(loop)} | {in_python}
    hold([describe(task) for task in tasks])


importlib.import_module(sys.argv[1]).new_event_loop().run_until_complete(main())
