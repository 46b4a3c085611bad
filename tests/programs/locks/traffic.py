"""Threads that take locks in every order and hand them on, but never deadlock.

A thread shares locks only with those whose names begin like its own.
"""
import ctypes
import itertools
import random
import threading
import time

from scenes import idle, rest, start

libc = ctypes.CDLL(None)


def work():
    time.sleep(random.random() / 200)


def ordered(locks):
    while True:
        first, second = sorted(random.sample(locks, 2), key=id)
        with first:
            work()
            with second:
                work()


def alternate(first, second):
    """Seen at two moments, two of these can each seem to hold what the other wants."""
    while True:
        for lock in (first, second):
            with lock:
                work()


def linger(lock):
    """The owner runs all the time, and the others sleep for longer than a dump takes."""
    while True:
        with lock:
            for _ in range(400):
                work()
        work()


def backing_off(first, second):
    while True:
        with first:
            work()
            if second.acquire(timeout=0.005):
                second.release()


def take_turns(condition, turns, own):
    while True:
        with condition:
            condition.wait_for(lambda: turns[0] % 3 == own)
            turns[0] += 1
            condition.notify_all()
            work()


def native(first, second):
    for mutex in itertools.cycle((first, second)):
        libc.pthread_mutex_lock(mutex)
        work()
        libc.pthread_mutex_unlock(mutex)


def main():
    for name, make in (("plain", threading.Lock), ("recursive", threading.RLock)):
        locks, pair, crossed = ([make() for _ in range(count)] for count in (3, 2, 2))
        for i in range(4):
            start(f"{name}_ordered-{i}", ordered, locks)
            start(f"{name}_pair-{i}", alternate, *pair[::i % 2 or -1])
        for i in range(2):
            start(f"{name}_crossed-{i}", backing_off, *crossed[::i or -1])
    condition, turns = threading.Condition(threading.Lock()), [0]
    mutexes = [(ctypes.c_long * 8)() for _ in range(2)]
    for i in range(3):
        start(f"turns-{i}", take_turns, condition, turns, i)
        start(f"native-{i}", native, *mutexes)
    lock = threading.Lock()
    for i in range(5):
        start(f"slow-{i}", linger, lock)
    idle()
    print("ready", flush=True)
    rest()


main()
