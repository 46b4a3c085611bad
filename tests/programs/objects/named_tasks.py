"""asyncio tasks whose work tells their names. Python 3.11 and later.

usage: named_tasks.py SCENE asyncio|uvloop

It imports asyncio only once it has read a line, except in the scene `blocked`.
"""
import random
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(200):
            pass


def work(function, seconds):
    """Burns CPU time in a function of that name."""
    def template():
        spin(seconds)
    shown = "co_qualname" if sys.version_info >= (3, 11) else "co_name"
    template.__code__ = template.__code__.replace(**{shown: f"work:{function}"})
    template()


async def steps(function, count=10):
    for _ in range(count):
        work(function, 0.004)
        await asyncio.sleep(0)


async def recover():
    """Works while an exception is being thrown into the task."""
    future = asyncio.get_running_loop().create_future()
    future.get_loop().call_soon(future.set_exception, KeyError())
    try:
        await future
    except KeyError:
        work("thrown", 0.04)


async def await_recovery():
    await recover()


async def rename():
    await steps("before")
    asyncio.current_task().set_name("after")
    await steps("after")


async def at_once():
    work("eager", 0.04)


async def kinds():
    class Subclass(asyncio.Task):
        pass

    loop = asyncio.get_running_loop()
    await steps("warm-up", 25)
    unnamed = asyncio.create_task(steps("unnamed"))
    await asyncio.gather(
        unnamed,
        *(asyncio.create_task(steps(name), name=name) for name in ("plain", "café", "задача", "🐍")),
        asyncio.create_task(steps("long"), name="x" * 300),
        asyncio.create_task(await_recovery(), name="thrown"),
        asyncio.create_task(rename(), name="before"),
        Subclass(steps("subclass"), name="subclass"),
        asyncio.to_thread(work, "no task", 0.04))
    loop.call_soon(work, "no task", 0.04)
    await asyncio.sleep(0)
    if sys.version_info >= (3, 12):
        await asyncio.Task(at_once(), loop=loop, name="eager", eager_start=True)
    print(unnamed.get_name())


def odd():
    spin(0.00003)


def even():
    spin(0.00003)


async def briefly(function):
    function()


async def churn(prefix):
    """Each task is freed before the next is made, which so gets its address."""
    for number in range(3000):
        function = random.choice((odd, even))
        await asyncio.create_task(briefly(function), name=f"{prefix} {function.__name__}-{number}")


async def churn_in_threads():
    await steps("warm-up", 25)
    threads = [threading.Thread(target=run, args=[churn(name)], name=name) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


async def blocked():
    asyncio.current_task().set_name("stuck")
    print("ready", flush=True)
    sys.stdin.readline()


def run(coroutine):
    __import__(sys.argv[2]).new_event_loop().run_until_complete(coroutine)


if sys.argv[1] != "blocked":
    print("ready", flush=True)
    sys.stdin.readline()
asyncio = __import__("asyncio")
sys.setswitchinterval(0.0005)
run(globals()[sys.argv[1]]())
