"""Tasks or greenlets of two colours, each in code that is made for it and freed when it ends.

usage: fresh_code.py tasks|greenlets
"""
import asyncio
import itertools
import marshal
import random
import sys
import time

SOURCES = {
    "tasks": "async def {0}_outer(wait): await {0}_inner(wait)\n"
             "async def {0}_inner(wait): await wait()",
    "greenlets": "def {0}_outer(wait): {0}_inner(wait)\n"
                 "def {0}_inner(wait): wait(); wait()"}
STORED = {colour: marshal.dumps(compile(SOURCES[sys.argv[1]].format(colour), colour, "exec"))
          for colour in ("red", "tan")}


def renew(names):
    names.clear()
    colour = random.choice(list(STORED))
    exec(marshal.loads(STORED[colour]), names)
    return colour, names[f"{colour}_outer"]


async def spawn_tasks():
    names = {}
    while True:
        colour, function = renew(names)
        await asyncio.create_task(function(lambda: asyncio.sleep(0.0005)), name=colour)
        del function


async def tasks():
    print("ready", flush=True)
    await asyncio.gather(*(spawn_tasks() for _ in range(60)))


def greenlets():
    from greenlet import getcurrent, greenlet
    places = [[None, {}] for _ in range(8)]
    print("ready", flush=True)
    for turn in itertools.count():
        if turn % 200 == 0:  # A reader that always loses the race would prove nothing.
            time.sleep(0.0005)
        place = random.choice(places)
        if not place[0]:
            colour, function = renew(place[1])
            place[0] = greenlet(function)
            place[0].name = colour
            del function
        place[0].switch(getcurrent().switch)


if sys.argv[1] == "tasks":
    asyncio.run(tasks())
greenlets()
