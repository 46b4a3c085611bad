"""Collect garbage on request, then by allocation, and then allocate with collection off."""
import gc

from common import cpu_time


def for_a_while(action):
    end = cpu_time() + 0.1
    while cpu_time() < end:
        action()


def requested():
    gc.collect()


def make_cycles():
    for _ in range(1000):
        cycle = []
        cycle.append(cycle)


def automatic():
    make_cycles()


def disabled():
    make_cycles()


kept = [[] for _ in range(20000)]
for_a_while(requested)
for_a_while(automatic)
gc.disable()
for_a_while(disabled)
