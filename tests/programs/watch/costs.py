"""Prints "ready", and for each line of input the CPU nanoseconds that one such operation takes.

A line has the name of the operation, and may have the number of rounds.
"""
import os
import select
import signal
import sys
import time

ROUNDS = 2000


def swallow(key="absent"):
    try:
        return {}[key]
    except KeyError:
        return None


signal.signal(signal.SIGUSR1, lambda *_: None)
poller = select.epoll()
OPERATIONS = {"call": os.getppid, "poll": lambda: poller.poll(0), "raise": swallow,
              "signal": lambda: signal.raise_signal(signal.SIGUSR1)}

print("ready", flush=True)
for line in sys.stdin:
    name, _, count = line.strip().partition(" ")
    operation, rounds = OPERATIONS[name], int(count or ROUNDS)
    start = time.thread_time_ns()
    for _ in range(rounds):
        operation()
    print((time.thread_time_ns() - start) / rounds, flush=True)
