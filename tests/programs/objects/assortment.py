"""Holds a little of everything that the object reader knows, as a seed for fuzzing."""
import sys
import threading

from stage import hold

TASKS = """
import asyncio

async def main():
    sleeper = asyncio.create_task(asyncio.sleep(1000))
    asyncio.ensure_future(asyncio.wait_for(asyncio.gather(asyncio.shield(sleeper)), 1000))
    for _ in range(3):
        await asyncio.sleep(0)
    values(1)

asyncio.run(main())
"""


def values(number, text=u"gr\u00f6\u00dfe \u20ac", *rest):
    nested = [None, True, -2 ** 70, 1.5, b"\0", (text,), {"key": {number}}, threading.Thread()]
    return hold(len([lambda: nested]))


if sys.version_info >= (3, 11):
    exec(TASKS)
else:
    values(1)
