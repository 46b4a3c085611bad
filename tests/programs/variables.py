"""Keeps a label in each way that Python has, one after another.

Usage: variables.py burn|sleep. Each function in SHAPES calls work() while the path that goes with
it leads to the value that goes with it. With `sleep`, each waits in a thread of its own.
"""

import collections
import enum
import sys
import threading
import time

from common import burn


def work():
    if sys.argv[1] == "burn":
        burn(0.04)
    else:
        arrivals.wait()
        time.sleep(1000)


class Plain:
    kind = "of the class"

    def __init__(self, name):
        self.first = None
        self.name = name


class Slotted:
    __slots__ = ("other", "name")


class Mixed(Slotted, Plain):
    pass


class Level(str, enum.Enum):
    GOLD = "gold"


def of_argument(value):
    work()


def of_cell(value):
    value = (lambda: value + " again")()
    work()


def make_closure(value):
    def of_closure(extra=1):
        own = extra
        work()
        return value, lambda: own
    return of_closure


def of_attribute(value):
    work()


def of_default(value):
    work()


def of_key(value):
    work()


def of_path(value):
    work()


def in_generator(value):
    work()
    yield


def fresh(text):
    """A str that is not interned, so that only its contents make it the key."""
    return "".join(list(text))


def with_dict(name):
    instance = Plain(name)
    vars(instance)
    return instance


def with_own_keys(name):
    instance = Plain("replaced")
    instance.__dict__ = {1: 2, "name": name}
    return instance


def with_many(name):
    instance = type("Many", (), {})()
    for number in range(100):
        setattr(instance, f"a{number}", number)
    instance.name = name
    return instance


def slotted(kind, name):
    instance = kind.__new__(kind)
    instance.name = name
    return instance


def with_holes(name):
    table = {f"k{number}": number for number in range(300)}
    table[fresh("the key")] = name
    for number in range(0, 300, 2):
        del table[f"k{number}"]
    return table


def without(name):
    instance = Plain(name)
    del instance.name
    return instance


# The label that each call should have; None for none.
SHAPES = [
    ("plain", of_argument, "plain"),
    ("é<b>\x1b[1m", of_argument, "é<b>\x1b[1m"),
    ("日本🙂", of_argument, "日本🙂"),
    ("bytes", of_argument, b"bytes"),
    ("gold", of_argument, Level.GOLD),
    ("0", of_argument, 0),
    ("-7", of_argument, -7),
    (str(2**64 - 1), of_argument, 2**64 - 1),
    ("x" * 256 + "...", of_argument, "x" * 1000),
    (None, of_argument, 2**64),
    (None, of_argument, None),
    (None, of_argument, 1.5),
    ("cell again", of_cell, "cell"),
    ("free", lambda value: make_closure(value)(), "free"),
    ("generator", lambda value: list(in_generator(value)), "generator"),
    ("inline", of_attribute, Plain("inline")),
    ("split", of_attribute, with_dict("split")),
    ("combined", of_attribute, with_own_keys("combined")),
    ("many", of_attribute, with_many("many")),
    ("slot", of_attribute, slotted(Slotted, "slot")),
    ("inherited slot", of_attribute, slotted(Mixed, "inherited slot")),
    (None, of_attribute, Slotted()),
    (None, of_attribute, without("deleted")),
    (None, of_attribute, type("Computed", (), {"name": property(lambda self: "computed")})()),
    ("of the class", of_default, slotted(Mixed, "")),
    ("str keys", of_key, {"a": 1, fresh("the key"): "str keys"}),
    ("any keys", of_key, {1: 1, b"the key": "wrong", (): 2, "the key": "any keys"}),
    ("holes", of_key, with_holes("holes")),
    ("subclass", of_key, collections.OrderedDict({"the key": "subclass"})),
    (None, of_key, {"the keys": "longer", "the ke": "shorter"}),
    (None, of_key, ["the key"]),
    ("deep", of_path, (0, [Plain(vars(Plain("deep")))])),
    (None, of_path, (0,)),
]


def caller(number):
    """A function whose name tells which shape a sample is of."""
    scope = {}
    exec(f"def shape_{number}(function, value): function(value)", scope)
    return scope[f"shape_{number}"]


if __name__ == "__main__":
    arrivals = threading.Barrier(len(SHAPES) + 1)
    for number, (_, function, value) in enumerate(SHAPES):
        if sys.argv[1] == "burn":
            caller(number)(function, value)
        else:
            threading.Thread(target=caller(number), args=(function, value)).start()
    if sys.argv[1] == "sleep":
        arrivals.wait()
        print("ready", flush=True)
