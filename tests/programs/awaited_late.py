"""A pool's job has long been asleep when its task begins to await it."""

import asyncio
import threading
import time


def sleep_in_pool(alarm):
    alarm.wait()


async def handle(name):
    alarm, loop, start = threading.Event(), asyncio.get_running_loop(), time.monotonic()
    job = loop.run_in_executor(None, sleep_in_pool, alarm)
    await asyncio.sleep(0.3)
    # It is read again at doubling intervals.
    loop.call_later(4 * (time.monotonic() - start), alarm.set)
    await job


asyncio.run(handle("late"))
