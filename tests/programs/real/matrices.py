"""Multiply matrices in one thread, which releases the GIL, while the main thread counts."""
import threading

import numpy


def multiply(matrix):
    while True:
        matrix @ matrix


def count():
    print("ready", flush=True)
    while True:
        sum(range(1000))


threading.Thread(target=multiply, args=(numpy.random.rand(600, 600),), name="multiplier").start()
count()
