"""Threads that sleep for 50 us in one chain of calls, then in another.

A stack below `alternate` that is not a prefix of one of the two never existed.
"""
import os
import threading
import time


def a3():
    time.sleep(5e-5)


def a2():
    a3()


def a1():
    a2()


def b3():
    time.sleep(5e-5)


def b2():
    b3()


def b1():
    b2()


def alternate():
    while True:
        a1()
        b1()


for _ in range(7):
    threading.Thread(target=alternate).start()
os.write(1, b"ready\n")
alternate()
