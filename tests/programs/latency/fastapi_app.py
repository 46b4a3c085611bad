"""A FastAPI application whose requests time their own waits, which / tells.

Both routes wait for SECONDS in a child task of a middleware: /awaited?seconds=SECONDS on the loop,
and /pooled?seconds=SECONDS in a pool of one thread.
"""
import asyncio
import collections
import time

import anyio.to_thread
import fastapi

app = fastapi.FastAPI()
measured = collections.Counter()


@app.middleware("http")
async def timed(request, call_next):
    anyio.to_thread.current_default_thread_limiter().total_tokens = 1
    began = time.monotonic()
    response = await call_next(request)
    measured[request.url.path] += time.monotonic() - began
    return response


@app.get("/awaited")
async def awaited(seconds: float):
    await asyncio.sleep(seconds)  # the slow call


@app.get("/pooled")
def pooled(seconds: float):
    time.sleep(seconds)


@app.get("/")
async def account():
    return measured
