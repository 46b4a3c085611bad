"""Two greenlets and the main one take turns. Python 3 only."""
from greenlet import getcurrent, greenlet

from common import burn


def red_work():
    burn(0.01)


def red():
    while True:
        red_work()
        getcurrent().parent.switch()


def blue_work(_):
    burn(0.01)


def blue():
    while True:
        sorted([0], key=blue_work)
        getcurrent().parent.switch()


def hub_work():
    burn(0.01)


def hub():
    others = [greenlet(red), greenlet(blue)]
    for _ in range(15):
        hub_work()
        for other in others:
            other.switch()


hub()
