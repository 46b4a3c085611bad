"""Tasks that time their own waits. For Python 3.8 on.

It prints "ready" once its loop runs, plays the scene when a line comes, prints as JSON the seconds
that each named wait took, and ends with its input.

usage: awaits.py asyncio|uvloop SCENE SECONDS [SLEEPERS]
"""
import asyncio
import collections
import concurrent.futures
import contextlib
import importlib
import json
import random
import sys
import time

SECONDS = float(sys.argv[3])
measured = collections.Counter()


@contextlib.contextmanager
def timed(name):
    began = time.monotonic()
    yield
    measured[name] += time.monotonic() - began


def start(name, coroutine, create=asyncio.create_task):
    async def run():
        with timed(name):
            await coroutine
    return create(run(), name=name)


def until_the_end():
    end = time.monotonic() + SECONDS
    return iter(lambda: time.monotonic() < end, False)


async def child(share=1):
    await asyncio.sleep(share * SECONDS)


async def by_await():
    await start("await child", child())


async def by_gather():
    await asyncio.gather(start("gather child", child()),
                         asyncio.gather(start("gather nested", child(0.75))))


async def by_wait():
    await asyncio.wait([start("wait child", child())], timeout=1e6)


async def by_wait_for():
    await asyncio.wait_for(start("wait_for child", child()), 1e6)


async def by_shield():
    await asyncio.shield(start("shield child", child()))


async def by_group():
    async with asyncio.TaskGroup() as group:
        start("group child", child(), group.create_task)
        start("group second", child(0.75), group.create_task)


async def by_grandchild():
    await asyncio.gather(start("grandchild parent", in_the_middle()))


async def in_the_middle():
    await start("grandchild child", child())


async def in_pool(pool):
    await asyncio.gather(asyncio.get_running_loop().run_in_executor(pool, time.sleep, SECONDS / 2))


async def ways():
    names = ["await", "gather", "wait", "wait_for", "shield", "grandchild"]
    names += ["group"] * hasattr(asyncio, "TaskGroup")
    pool = concurrent.futures.ThreadPoolExecutor(1)
    await asyncio.wait([start(name, globals()[f"by_{name}"]()) for name in names] + [
        start(f"pool {turn}", in_pool(pool)) for turn in ("first", "second")])


async def brief(seconds):
    with timed("brief"):
        await asyncio.sleep(seconds)


async def lengthy(seconds):
    with timed("lengthy"):
        await asyncio.sleep(seconds)  # the slow call


def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


async def client():
    for _ in until_the_end():
        await asyncio.create_task(brief(random.uniform(0.005, 0.015)))
        await asyncio.create_task(lengthy(random.uniform(0.01, 0.03)))


async def hog():
    for _ in until_the_end():
        compute(random.uniform(0, 0.01))
        await asyncio.sleep(random.uniform(0, 0.01))


async def requests():
    """Short tasks come and go, on a loop that is busy for half of the time."""
    await asyncio.gather(hog(), *(client() for _ in range(10)))


def hardly_any_time():
    """Now and then it is long enough for the slowest reader."""
    return 0.02 * (random.random() < 0.02)


async def left_child():
    await asyncio.sleep(hardly_any_time())


async def right_child():
    await asyncio.sleep(hardly_any_time())


async def left():
    await asyncio.gather(asyncio.create_task(left_child(), name="left"))


async def right():
    await asyncio.gather(asyncio.create_task(right_child(), name="right"))


async def alternate():
    for _ in until_the_end():
        side = random.choice(("left", "right"))
        await globals()[side]()


async def churn():
    """Tasks of two kinds take each other's addresses, as fast as they can."""
    await asyncio.gather(*(alternate() for _ in range(30)))


async def heartbeat():
    while True:
        await asyncio.sleep(0.05)  # housekeeping


async def stuck():
    await asyncio.Semaphore(0).acquire()  # never released


async def sleeper():
    await asyncio.Event().wait()  # nothing to do


async def main():
    lines = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    kept = [asyncio.create_task(sleeper()) for _ in range(int((sys.argv + [0])[4]))]
    kept += [asyncio.create_task(each()) for each in (heartbeat, stuck)]
    await asyncio.sleep(0.01)
    print("ready", flush=True)
    while await lines.readline():
        await globals()[sys.argv[2]]()
        print(json.dumps(measured), flush=True)


importlib.import_module(sys.argv[1]).new_event_loop().run_until_complete(main())
