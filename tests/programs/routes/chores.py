"""What the applications here do. Each route has a function of its own, by which a sample tells
which request it is of."""

import asyncio
import time


def spin():
    for _ in range(40000):
        pass


def for_item():
    spin()


def for_user():
    time.sleep(0.002)
    spin()


async def for_order():
    spin()
    await asyncio.sleep(0.002)
