"""Two tasks take turns on uvloop. Python 3 only."""
import asyncio

import uvloop

from common import burn


async def red_work():
    burn(0.01)
    await asyncio.sleep(0)


async def red():
    for _ in range(15):
        await red_work()


async def blue():
    for _ in range(15):
        burn(0.01)
        await asyncio.sleep(0)


async def main():
    await asyncio.gather(red(), blue())


uvloop.install()
asyncio.run(main())
