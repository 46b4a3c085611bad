"""Block a loop while numbered tasks sleep.

usage: many_tasks.py COUNT
"""
import asyncio
import sys

from stage import hold


async def nap(seconds):
    await asyncio.sleep(seconds)


async def serve(number, kind="even"):
    path = f"/items/{number}"
    await nap(1e6)
    return path


async def main():
    tasks = [asyncio.create_task(serve(number), name=f"job {number}")
             for number in range(int(sys.argv[1]))]
    await asyncio.sleep(0)
    tasks.append(asyncio.create_task(serve(-1, "odd"), name="fresh"))
    hold(None)


asyncio.run(main())
