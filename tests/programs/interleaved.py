"""Serves thousands of short jobs at once, each of which knows its own label.

Usage: interleaved.py SCENE SECONDS. A job with the label "job-N" does its work in a function
work_N, and waits in a function wait_N. Work that belongs to no one job is in work_unowned. Objects
are made afresh for each job, so their addresses are used again at once.
"""

import asyncio
import concurrent.futures
import itertools
import sys
import threading
import time  # noqa: F401 (the template uses it)

from common import cpu_time, say

KINDS = 53
CLIENTS = 8
TEMPLATE = """
def work_{0}():
    for _ in range(6000):
        pass

async def wait_{0}():
    await asyncio.sleep(0.001)

def sleep_{0}():
    time.sleep(0.002)
"""
for kind in [*range(KINDS), "unowned"]:
    exec(TEMPLATE.format(kind))
numbers = itertools.count()
pool = concurrent.futures.ThreadPoolExecutor(3)


class Job:
    def __init__(self):
        kind = next(numbers) % KINDS
        self.headers = {"host": "here", "name": f"job-{kind}"}
        self.work, self.wait, self.sleep = (globals()[f"{verb}_{kind}"]
                                            for verb in ("work", "wait", "sleep"))


def jobs():
    while cpu_time() < end:
        yield Job()


def run_threads():
    def handle(job):
        job.work()
        job.sleep()
        job.work()

    def client():
        for job in jobs():
            handle(job)
            if job.headers["name"].endswith("0"):
                globals()["work_unowned"]()

    threads = [threading.Thread(target=client) for _ in range(CLIENTS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


async def step(task):
    """It is given its job under another name, so that only a link can lead to the label."""
    await asyncio.sleep(0)
    task.work()
    await task.wait()
    task.work()


async def by_await(task):
    await asyncio.ensure_future(step(task))


async def by_gather(task):
    await asyncio.gather(step(task), step(task))


async def by_wait(task):
    await asyncio.wait([asyncio.ensure_future(step(task))])


async def by_wait_for(task):
    await asyncio.wait_for(asyncio.ensure_future(step(task)), 1000)


async def by_shield(task):
    await asyncio.shield(step(task))


async def by_group(task):
    async with asyncio.TaskGroup() as group:
        group.create_task(step(task))
        group.create_task(step(task))


async def by_nesting(task):
    await asyncio.gather(by_wait(task), by_shield(task))


async def by_pool(task):
    def blocking():
        task.sleep()
        task.work()
    await asyncio.get_running_loop().run_in_executor(pool, blocking)


async def unowned():
    await asyncio.sleep(0)
    globals()["work_unowned"]()


async def by_nobody(task, shared=[]):
    """One task is awaited by no job, and another by two."""
    asyncio.ensure_future(unowned())
    if shared:
        both, go = shared.pop()
        asyncio.get_running_loop().call_soon(go.set)
    else:
        async def after(event):
            try:
                await asyncio.wait_for(event.wait(), 0.5)
            except asyncio.TimeoutError:
                shared.clear()
            else:
                await unowned()
        go = asyncio.Event()
        both = asyncio.ensure_future(after(go))
        shared.append((both, go))
    await both
    await step(task)


WAYS = {"asyncio": [step], "pool": [by_pool], "unowned": [by_nobody],
        "children": [by_await, by_gather, by_wait, by_wait_for, by_shield, by_nesting]
        + [by_group] * hasattr(asyncio, "TaskGroup")}


async def run_tasks(ways):
    async def handle(job, way):
        await way(job)

    async def client():
        for job, way in zip(jobs(), itertools.cycle(ways)):
            await handle(job, way)

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


end = cpu_time() + float(sys.argv[2])
if sys.argv[1] == "threads":
    run_threads()
else:
    asyncio.run(run_tasks(WAYS[sys.argv[1]]))
say(str(next(numbers)))
