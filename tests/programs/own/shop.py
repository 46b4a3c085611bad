"""A program whose own lines spend known times in libraries. It prints them as JSON when it ends.

`ledger` must be on the path, as an installed package. With --forever it prints "ready" and goes on.
"""
import gc
import json
import sys
import time
import zlib

import ledger

NOISE = bytes(i * i % 251 for i in range(50000))
spent = {}


def prepare(rounds):
    for _ in range(rounds):
        ledger.balance(4000)  # package


def checkout():
    prepare(30)


def browse():
    prepare(10)


def pack():
    for _ in range(20):
        zlib.compress(NOISE)  # built-in


def count():
    total = 0
    for i in range(100000): total += i * i % 7  # noqa: E701 # itself


def tidy():
    gc.collect()  # collector


def rest():
    time.sleep(0.01)  # wait


def timed(step):
    start = time.thread_time()
    step()
    spent[step.__name__] = spent.get(step.__name__, 0) + time.thread_time() - start


kept = [[] for _ in range(60000)]
if "--forever" in sys.argv:
    print("ready", flush=True)
while "--forever" in sys.argv or sum(spent.values()) < 0.6:
    for step in checkout, browse, pack, count, tidy, rest:
        timed(step)
print(json.dumps(spent))
