"""usage: stalls.py KIND SECONDS

Prints "ready", and at a line of input stalls for that long. Then it prints how long it was.
"""
import asyncio
import ctypes
import sys
import threading
import time

kind, seconds = sys.argv[1], float(sys.argv[2])


def block():
    time.sleep(seconds)


def spin():
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def hold():
    # PyDLL keeps the GIL during a call.
    ctypes.PyDLL(None).usleep(int(seconds * 1e6))


def call():
    for _ in range(15):
        ctypes.CDLL(None).usleep(2000)


async def calling():
    await asyncio.get_running_loop().run_in_executor(None, wait_for_start)
    for _ in range(round(seconds / 0.03)):
        call()
        await asyncio.sleep(0)


def timed(function):
    start = time.monotonic()
    function()
    print(time.monotonic() - start, flush=True)


def wait_for_start():
    print("ready", flush=True)
    sys.stdin.readline()


async def handler(function):
    await asyncio.get_running_loop().run_in_executor(None, wait_for_start)
    timed(function)
    await asyncio.sleep(0.01)


async def twice():
    global seconds
    for _ in range(2):
        await handler(block)
        seconds *= 2


async def stuck():
    wait_for_start()


async def healthy():
    await asyncio.get_running_loop().run_in_executor(None, wait_for_start)
    await asyncio.sleep(seconds)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        await asyncio.sleep(0)


def beside(background, function):
    threading.Thread(target=background, daemon=True).start()
    wait_for_start()
    timed(function)


def tick():
    while True:
        time.sleep(0.001)


if kind == "uvloop":
    import uvloop
    uvloop.install()
if kind in ("asyncio", "uvloop", "busy"):
    asyncio.run(handler(spin if kind == "busy" else block))
elif kind == "twice":
    asyncio.run(twice())
elif kind == "calling":
    asyncio.run(calling())
elif kind == "stuck":
    asyncio.run(stuck())
elif kind == "gil":
    beside(tick, hold)
elif kind == "healthy":
    asyncio.run(healthy())
    # No loop runs and nobody waits; then the GIL is wanted, and is shared.
    hold()
    threading.Thread(target=tick, daemon=True).start()
    spin()
