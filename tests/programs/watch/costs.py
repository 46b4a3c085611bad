"""Prints "ready", and for each line of input the CPU nanoseconds that one such operation takes."""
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
    operation = OPERATIONS[line.strip()]
    start = time.thread_time_ns()
    for _ in range(ROUNDS):
        operation()
    print((time.thread_time_ns() - start) / ROUNDS, flush=True)
