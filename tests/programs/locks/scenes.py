"""Threads that wait for locks and for each other. The arguments name the scenes to play.

Each thread has a name of its own, and nothing depends on time. Once all are asleep, they stay so.
"""
import _imp
import concurrent.futures
import contextlib
import ctypes
import functools
import importlib.machinery
import itertools
import logging
import multiprocessing
import os
import queue
import sys
import threading
import time
import types

accounts = threading.Lock()
ledger = threading.Lock()


def start(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def rest():
    time.sleep(1e6)


def enter(lock):
    with lock:
        rest()


def hold(name, lock):
    """Return once a new thread is inside a block on the lock."""
    def stay():
        with lock:
            inside.set()
            rest()
    inside = threading.Event()
    start(name, stay)
    inside.wait()


def ring(name, *locks):
    """Each thread takes one lock, and then wants the next."""
    def cross(first, second):
        with first:
            barrier.wait()
            with second:
                pass
    barrier = threading.Barrier(len(locks))
    for i, lock in enumerate(locks):
        start(f"{name}-{i}", cross, lock, locks[(i + 1) % len(locks)])


def bank():
    def debit():
        with accounts:  # takes accounts
            barrier.wait()
            try:
                for _ in range(3):
                    with ledger:  # wants ledger
                        pass
            except ValueError:
                pass

    def audit():
        with open(os.devnull):
            with open(os.devnull), ledger:  # takes ledger
                barrier.wait()
                accounts.acquire()  # wants accounts
    barrier = threading.Barrier(2)
    start("debit", debit)
    start("audit", audit)


def rings():
    class Derived(type(threading.RLock())):
        pass
    ring("three", threading.Lock(), threading.Lock(), threading.Lock())
    ring("rlock", threading.RLock(), Derived())
    ring("pure", threading._PyRLock(), threading._PyRLock())
    ring("condition", threading.Condition(), threading.Condition(threading.Lock()))


class Cache:
    def __init__(self):
        self.lock = threading.Lock()

    def get(self):
        with self.lock:
            return self.fill()

    def fill(self):
        with self.lock:
            pass


def itself():
    start("itself", Cache().get)


def joins():
    def join(index):
        barrier.wait()
        threads[index].join()

    def join_inside():
        with lock:
            start("joined", enter, lock).join()
    barrier = threading.Barrier(3)
    threads = [start("join-0", join, 1), start("join-1", join, 0)]
    barrier.wait()
    lock = threading.Lock()
    start("joiner", join_inside)
    start("patient", start("sleeper", rest).join, 1e6)


def on_import(name, find=None, run=None):
    """Make a module that calls one function while it is found, and one while it is executed."""
    def find_spec(wanted, path, target=None):
        if wanted != name:
            return None
        if find:
            find()
        return importlib.machinery.ModuleSpec(name, loader)
    loader = types.SimpleNamespace(create_module=lambda spec: None, exec_module=lambda _: run())
    sys.meta_path.append(types.SimpleNamespace(find_spec=find_spec))


def cross_import(name, wanted, **stage):
    def inside():
        importing.set()
        barrier.wait()
        enter(lock)

    def outside():
        with lock:
            barrier.wait()
            importlib.import_module(wanted)
    lock, barrier, importing = threading.Lock(), threading.Barrier(2), threading.Event()
    on_import(name, **{key: inside for key in stage})
    start(f"{name}-0", importlib.import_module, name)
    importing.wait()
    return start(f"{name}-1", outside)


def module_lock():
    """The way to a module's lock leads through the import lock, which a later scene may take."""
    importer = cross_import("plugin", "plugin", run=True)
    while not importlib._bootstrap._blocking_on.get(importer.ident):
        time.sleep(0.001)


def import_lock():
    cross_import("finder", "colorsys", find=True)


def bare_import_lock():
    _imp.acquire_lock()
    start("importer", importlib.import_module, "colorsys")


def log_handler():
    class Costly:
        def __str__(self):
            barrier.wait()
            enter(lock)

    def log_inside():
        with lock:
            barrier.wait()
            log.error("hello")
    lock, barrier = threading.Lock(), threading.Barrier(2)
    log = logging.getLogger("scene")
    log.addHandler(logging.StreamHandler())
    start("log-0", log.error, "%s", Costly())
    start("log-1", log_inside)


def timeouts():
    def impatient():
        with first:
            barrier.wait()
            second.acquire(timeout=1e6)

    def stubborn():
        with second:
            barrier.wait()
            enter(first)
    first, second, barrier = threading.Lock(), threading.Lock(), threading.Barrier(2)
    start("impatient", impatient)
    start("stubborn", stubborn)


def idle():
    def wait(condition):
        with condition:
            condition.wait()
    start("idle-condition", wait, threading.Condition())
    start("idle-plain", wait, threading.Condition(threading.Lock()))
    start("idle-event", threading.Event().wait)
    start("idle-queue", queue.Queue().get)
    start("idle-simple", queue.SimpleQueue().get)
    start("idle-semaphore", threading.Semaphore(0).acquire)
    start("idle-future", concurrent.futures.Future().result)
    start("idle-processes", multiprocessing.get_context("fork").Semaphore(0).acquire)


def unknown():
    for name, lock in (("bare", threading.Lock()),
                       ("processes", multiprocessing.get_context("fork").Lock())):
        lock.acquire()
        start(name, enter, lock)

    def after_block():
        with lock:
            pass
        left.set()
        rest()
    lock, left = threading.Lock(), threading.Event()
    start("left", after_block)
    left.wait()
    take_unseen(lock)
    start("after-block", enter, lock)


def ended():
    lock = threading.RLock()
    go = threading.Event()
    start("orphan", lambda: go.wait() and enter(lock))
    task = f"/proc/self/task/{start('gone', lock.acquire).native_id}"
    while os.path.exists(task):
        time.sleep(0.001)
    go.set()


def take_unseen(lock):
    """Take a lock in a way that leaves no trace in any frame."""
    functools.partial(getattr(lock, "acq" + "uire"))()


def give_up_unseen(lock):
    functools.partial(getattr(lock, "rel" + "ease"))()


def unlock(lock):
    lock.release()


@contextlib.contextmanager
def unlocked(lock):
    lock.release()
    yield
    lock.acquire()


class Unlocked:
    def __init__(self, lock):
        self.inner = lock

    def __enter__(self):
        self.inner.release()

    def __exit__(self, *error):
        self.inner.acquire()


def stale(name, claim, take=take_unseen):
    """A thread is in a block on a lock which another has taken since, and a third waits."""
    lock, free = threading.Lock(), threading.Event()
    start(f"{name}-claim", claim, lock, lambda: (free.set(), rest()))
    free.wait()
    take(lock)
    start(name, enter, lock)


def release_inside(lock, then):
    with lock:
        lock.release()
        then()


def release_second(lock, then):
    with lock:
        threading.Lock().acquire()
        lock.release()
        then()


def release_in_callee(lock, then):
    with lock:
        unlock(lock)
        then()


def release_in_running_callee(lock, then):
    def callee():
        lock.release()
        then()
    with lock:
        callee()


def release_in_generator(lock, then):
    with lock, unlocked(lock):
        then()


def release_in_manager(lock, then):
    with lock, Unlocked(lock):
        then()


def stay_inside(lock, then):
    with lock:
        then()


def stale_claims():
    for claim in (release_inside, release_second, release_in_callee, release_in_running_callee,
                  release_in_generator, release_in_manager):
        stale(claim.__name__, claim)


def stolen():
    def steal_in_block(lock):
        give_up_unseen(lock)
        hold("thief-0", lock)

    def steal_barely(lock):
        def stay():
            lock.acquire()
            taken.set()
            rest()
        give_up_unseen(lock)
        taken = threading.Event()
        start("thief-1", stay)
        taken.wait()
    stale("stolen-0", stay_inside, steal_in_block)
    stale("stolen-1", stay_inside, steal_barely)


def given_up():
    """A thread waits on a condition inside a block on its lock, which another then takes."""
    def wait(manager, condition):
        with manager:
            inside.set()
            condition.wait()

    for name in ("waited", "notified", "unseen"):
        lock, inside = threading.Lock(), threading.Event()
        condition = threading.Condition(lock)
        start(f"{name}-claim", wait, lock if name == "waited" else condition, condition)
        inside.wait()
        if name == "unseen":
            take_unseen(lock)
        else:
            hold(f"{name}-owner", condition)
        if name == "notified":
            condition.notify()
        start(name, enter, lock)


def forked():
    lock = threading.RLock()
    hold("parent", lock)
    if not os.fork():
        enter(lock)


def deep():
    def descend(depth):
        return descend(depth - 1) if depth else Cache().get()
    start("deep", descend, 100)


def crowd():
    lock = threading.Lock()
    hold("owner", lock)
    threading.stack_size(1 << 17)
    for i in range(1000):
        start(f"crowd-{i}", enter, lock)


def sleepers():
    threading.stack_size(1 << 17)
    for i in range(1000):
        start(f"sleeper-{i}", rest)


def gil():
    start("eager", lambda: any(time.sleep(0.01) for _ in itertools.count()))
    os.write(1, b"ready\n")
    ctypes.PyDLL(None).pause()


def shutdown():
    threading.Thread(target=rest, name="last").start()
    print("ready", flush=True)
    sys.exit()


if __name__ == "__main__":
    for scene in sys.argv[1:]:
        globals()[scene]()
    print("ready", flush=True)
    rest()
