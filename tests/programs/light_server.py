"""A mostly idle server: prints "ready", then compresses and sleeps in an asyncio task."""
import asyncio
import os
import threading
import time
import zlib


def render():
    return zlib.compress(os.urandom(50000))


async def handle_request():
    print("ready", flush=True)
    while True:
        render()
        time.sleep(0.005)
        await asyncio.sleep(0)


async def main():
    await asyncio.create_task(handle_request(), name="checkout")


threading.Thread(target=threading.Event().wait, name="idle", daemon=True).start()
asyncio.run(main())
