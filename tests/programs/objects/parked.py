"""Parks greenlets, writes what the library says of each to expected.json, and blocks in read(0).

usage: parked.py plain|gevent|forked|idle|switching
"""
import itertools
import json
import mmap
import os
import sys
import threading
import time
import traceback

from greenlet import getcurrent, greenlet

main = getcurrent()
named = {}


def park():
    getcurrent().parent.switch()


def descend(depth):
    if depth:
        return descend(depth - 1)
    return park()


def through_c():
    min([1], key=lambda _: park())


def in_generator():
    def numbers():
        yield park()
    for _ in numbers():
        pass


def in_constructor():
    class Thing:
        def __init__(self, wait):
            wait()
    for _ in range(100):  # From 3.13 a call that is this warm puts a frame of its own between.
        Thing(int)
    Thing(park)


def while_handling():
    try:
        raise KeyError("held")
    except KeyError:
        park()


class Worker(greenlet):
    pass


class Specialist(Worker):
    pass


def start(name, function, *arguments, kind=greenlet):
    named[name] = kind(function)
    named[name].name = name
    named[name].switch(*arguments)


def block(waiters=None):
    expected = {name: {"frames": [[frame.name, frame.lineno]
                                  for frame in traceback.extract_stack(parked.gr_frame)],
                       "waiters": (waiters or {}).get(name, [])}
                for name, parked in named.items()}
    with open("expected.json", "w") as file:
        json.dump({"ident": threading.get_ident(), "expected": expected}, file)
    print("ready", flush=True)
    os.read(0, 1)


def plain():
    start("shallow", park)
    start("deep", descend, 300)
    for function in through_c, in_generator, in_constructor, while_handling:
        start(function.__name__, function)
    start("subclass", descend, 1, kind=Specialist)
    parked = threading.Event()

    def elsewhere():
        start("other thread", descend, 2)
        parked.set()
        threading.Event().wait()
    threading.Thread(target=elsewhere, daemon=True).start()
    parked.wait()

    unlisted = [greenlet(park), greenlet(int), *(greenlet(park) for _ in range(100))]
    for each in unlisted[1:]:
        each.switch()
    del unlisted[2:], each
    named["main"] = main
    runner = greenlet(block)
    runner.name = "runner"
    runner.switch()


def with_gevent():
    import gevent
    from gevent.lock import Semaphore
    connections = Semaphore(0)

    def checkout(order):
        connections.acquire()

    def spawn(name, function, *arguments):
        named[name] = gevent.spawn(lambda: function(*arguments))
        named[name].name = name
        return named[name]
    stuck = [spawn(f"stuck-{order}", checkout, order) for order in range(3)]
    spawn("sleeper", gevent.sleep, 1000)
    spawn("joiner", stuck[0].join)
    spawn("collector", gevent.joinall, stuck[:2])
    stuck[2].link(print)
    gevent.idle()
    block({"stuck-0": ["collector", "joiner"], "stuck-1": ["collector"]})


def forked():
    """The child shares 50 MB with its parent, and has 200 MB that it has never touched."""
    shared = [bytes(400) for _ in range(120_000)]
    start("shallow", park)
    with mmap.mmap(-1, 200 << 20, mmap.MAP_PRIVATE):
        if child := os.fork():
            print("ready", child, len(shared), sep="\n", flush=True)
        os.read(0, 1)


def idle():
    import gevent
    for _ in range(3):
        gevent.spawn(gevent.sleep, 1000)
    gevent.idle()
    print("ready", flush=True)
    gevent.wait()


def red():
    crimson()


def crimson():
    park()


def blue():
    next(map(navy, [1]))


def navy(_):
    park()


def switching():
    def live(function):
        for _ in range(3):
            function()
    alive = []
    print("ready", flush=True)
    for turn in itertools.count():
        if turn % 20 == 0:  # A reader that always loses the race would prove nothing.
            time.sleep(0.0005)
        for function in [red, blue] * (10 - len(alive) // 2):
            alive.append(greenlet(live))
            alive[-1].name = function.__name__
            alive[-1].switch(function)
        for each in alive:
            each.switch()
        alive = [each for each in alive if not each.dead]


{"plain": plain, "gevent": with_gevent, "forked": forked, "idle": idle,
 "switching": switching}[sys.argv[1]]()
