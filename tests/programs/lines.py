"""Be busy at call sites whose lines are hard to get right, and print the interpreter's own view.

The output is a JSON list with one traceback for each call of probe(): the [file, line, name] of
its callers, outermost first.
"""
import json
import traceback

from common import burn

tracebacks = []


def probe():
    tracebacks.append([tuple(frame)[:3] for frame in traceback.extract_stack()[:-1]])
    burn(0.02)


def call_over_several_lines():
    return max(
        0,
        len([
            probe(),
        ]),
        len(str(
            probe()
        )),
    )


def loops():
    for turn in range(2):
        if turn:
            probe()
            continue
        while probe():
            pass


def handlers():
    try:
        probe()
        raise KeyError()
    except KeyError:
        probe()
    finally:
        probe()


def generator():
    probe()
    yield
    probe()
    yield


def first_resumer(suspended):
    next(suspended)


def second_resumer(suspended):
    for _ in suspended:
        pass


class Warmed(object):
    def __init__(self, is_last):
        if is_last:
            probe()

    @property
    def attribute(self):
        return probe()


def specialised_calls():
    for count in range(1000):
        instance = Warmed(count == 999)
    return instance.attribute


def anonymous_code():
    sorted([1], key=lambda _: probe())
    return [probe() for _ in range(1)]


def long_gap():
    source = "def gap():\n    probe()\n" + "\n" * 300 + "    probe()\ngap()\n"
    eval(compile(source, "gap.py", "exec"), {"probe": probe})


call_over_several_lines()
loops()
handlers()
shared = generator()
first_resumer(shared)
second_resumer(shared)
specialised_calls()
anonymous_code()
long_gap()
print(json.dumps(tracebacks))
