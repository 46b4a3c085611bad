"""Multiply matrices in one thread, which releases the GIL, while the main thread counts.

usage: matrices.py float32|float64
"""
import sys
import threading

import numpy


def multiply(matrix):
    while True:
        matrix @ matrix


def count():
    print("ready", flush=True)
    while True:
        sum(range(1000))


values = numpy.random.rand(600, 600).astype(sys.argv[1])
threading.Thread(target=multiply, args=(values,), name="multiplier").start()
count()
