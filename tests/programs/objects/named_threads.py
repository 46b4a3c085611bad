# coding: utf-8
"""Park threads with every kind of name, and of Thread object.

usage: named_threads.py PLAIN_THREADS
"""
import sys
import threading

from stage import hold

NAMES = ["plain", "longer than the kernel's fifteen bytes", "café", "рабочий", "🐍 snake",
         "line\nbreak \x1b[2J", "n" * 256]


class Subclass(threading.Thread):
    def __init__(self, **options):
        self.first = "an attribute before those of the base class"
        threading.Thread.__init__(self, **options)


class Slotted(threading.Thread):
    __slots__ = ("slot",)


def start(kind=threading.Thread, **options):
    thread = kind(target=never.acquire, **options)
    thread.daemon = True
    thread.start()
    return thread


never = threading.Lock()
never.acquire()
threading.stack_size(1 << 18)
for name in NAMES:
    start(name=name)
start(Subclass, name="subclass")
start(Slotted, name="slotted")
start().name = "renamed"
vars(start(name="with a real dict"))
vars(start(name="with a key that is no str"))[1] = 2
replaced = start(name="with another dict")
replaced.__dict__ = dict(vars(replaced))
crowded = start(name="with too many attributes to share keys")
for number in range(300):
    setattr(crowded, "attribute%d" % number, number)
ended = threading.Thread(name="ended")
ended.start()
ended.join()
for _ in range(int(sys.argv[1])):
    start()
hold([[thread.ident, thread.name] for thread in threading.enumerate()])
