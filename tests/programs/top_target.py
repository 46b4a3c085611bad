"""Print "ready", then spend 3/4 of the time in often > leaf and 1/4 in seldom > leaf.

SIGUSR1 moves all the work to later(). Given NAME, leaf and its file are called that instead. With
--thread, a thread named "second" is busy in elsewhere() too.

usage: top_target.py [--thread | NAME]
"""
import signal
import sys
import threading


def leaf(count):
    while count:
        count -= 1


def often():
    leaf(30011)


def seldom():
    leaf(10007)


def later(*_):
    while True:
        pass


def elsewhere():
    while True:
        pass


signal.signal(signal.SIGUSR1, later)
if sys.argv[1:] == ["--thread"]:
    threading.Thread(target=elsewhere, name="second").start()
elif sys.argv[1:]:
    name = sys.argv[1]
    leaf.__code__ = leaf.__code__.replace(co_name=name, co_qualname=name, co_filename=name)
print("ready", flush=True)
while True:
    often()
    seldom()
