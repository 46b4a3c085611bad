"""Cancels asyncio tasks in many ways, for ever: cancelling.py SEED"""
import asyncio
import contextlib
import random
import sys

import witness

choose = random.Random(int(sys.argv[1]))


def tidy():
    return sum(number * number for number in range(choose.randrange(20)))


async def park():
    try:
        await asyncio.get_running_loop().create_future()
    finally:
        tidy()


class Awaitable:
    """Its iterator is no generator, so an exception reaches the coroutine through a method."""

    def __init__(self, coroutine):
        self.coroutine = coroutine

    def __await__(self):
        return self.coroutine.__await__()


@contextlib.asynccontextmanager
async def transaction():
    try:
        yield
    finally:
        await asyncio.sleep(0)


async def rows(depth):
    yield await descend(depth)


async def plainly(depth):
    await descend(depth)


async def wrapped(depth):
    await Awaitable(descend(depth))


async def guarded(depth):
    async with transaction():
        await descend(depth)


async def streamed(depth):
    async for _ in rows(depth):
        pass


async def gathered(depth):
    await asyncio.gather(descend(depth), park())


async def limited(depth):
    await asyncio.wait_for(descend(depth), 1000)


async def descend(depth):
    ways = [plainly, plainly, plainly, wrapped, guarded, streamed, gathered, limited]
    try:
        await (choose.choice(ways)(depth - 1) if depth else park())
    except asyncio.CancelledError:
        tidy()
        raise


async def main():
    while True:
        tasks = [asyncio.ensure_future(descend(choose.randrange(8))) for _ in range(20)]
        for _ in range(choose.randrange(6)):
            await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


witness.begin()
asyncio.run(main())
