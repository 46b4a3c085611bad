# coding: utf-8
"""Block below frames that hold every kind of variable and value.

Expected: for each function, its variables as name: [is an argument, text].

usage: values.py [sweep], which adds thousands of floats and characters
"""
import abc
import collections
import inspect
import random
import struct
import sys
import threading
import unicodedata

from stage import hold

PYTHON2 = sys.version_info[0] == 2
expected = {}


def named(function, sort="function"):
    return "<%s %s>" % (sort, getattr(function, "__qualname__", function.__name__))


def expect(**texts):
    """Note the caller's variables, with what repr() gives unless a text is given."""
    frame = sys._getframe(1)
    described = inspect.getargs(frame.f_code)
    arguments = described.args + list(described[1:])
    expected[frame.f_code.co_name] = {
        name: [name in arguments, texts.get(name) or repr(value)]
        for name, value in frame.f_locals.items()}


def chunks(items, size):
    return [items[start:start + size] for start in range(0, len(items), size)]


def floats():
    rng = random.Random(1)
    noise = [struct.unpack("d", struct.pack("Q", rng.getrandbits(64)))[0] for _ in range(1500)]
    return ([2.0 ** power for power in range(-1074, 1024)] + noise
            + [float("1e%d" % power) for power in range(-30, 30)]
            + [0.0, -0.0, 0.1, 1 / 3.0, -1.5, 123456.789, 9007199254740993.0, 0.00012, 1.5e16,
               float("inf"), float("-inf"), float("nan")])


def edges_of_printability():
    """The assigned characters on either side of each change between printable and not."""
    if PYTHON2:
        return u""
    points = list(range(0x20000)) + list(range(0xe0000, 0xe0200)) + [0xf0000, 0x10fffd]
    assigned = [chr(point) for point in points if unicodedata.category(chr(point)) != "Cn"]
    return "".join(left + right for left, right in zip(assigned, assigned[1:])
                   if left.isprintable() != right.isprintable())


class Plain(object):
    pass


def shared_keys():
    """Dicts of instances, which share their keys but not their order."""
    first, second = Plain(), Plain()
    first.a, first.b, first.c = 1, 2, 3
    second.c, second.a = 4, 5
    return [first, second], [vars(first), vars(second)]


def with_holes():
    mapping = {key: key for key in range(2000)}
    members = set(mapping)
    for key in range(1990):
        del mapping[key]
        members.remove(key)
    return [mapping, members]


def inside_themselves():
    sequence, mapping = [1], {}
    sequence.append(sequence)
    mapping["self"] = mapping
    return [sequence, mapping]


owners, instance_dicts = shared_keys()
VALUES = [
    None, True, False, 0, 1, -1, 2 ** 30 - 1, 2 ** 30, -2 ** 30, 2 ** 63 - 1, -2 ** 63, 2 ** 64,
    10 ** 100, -7 ** 200, 2 ** 840 - 1, 2 ** 64 - 2 ** 64,
    "", "text", "it's", 'say "no"', "'both\"", "\\\n\r\t\0\x1b\x7f", "x" * 256,
    u"café", u"рабочий", u"🐍", u"\ud800 \udc80 \u202e",
    b"", b"it's", bytes(bytearray(range(128))), bytes(bytearray(range(128, 256))),
    (), (1,), (1, "two", 3.0), [], [None], list(range(32)), [[[[1]]]],
    {}, {"key": "value"}, {1: (2,), (3, 4): [5], None: {6: 7}}, dict.fromkeys(range(32)),
    set(), {1}, {"a", "b", -1, 2.5}, frozenset(), frozenset([1, (2, 3)]),
] + with_holes() + inside_themselves() + instance_dicts
if "sweep" in sys.argv:
    VALUES += chunks(floats(), 30) + chunks(edges_of_printability(), 50)


def arguments(positional, captured, default=3, *rest, **options):
    def closure(own):
        expect(closure=named(closure))
        return (captured, shared, closure) and others()
    captured = "reassigned"
    shared = [positional]
    deleted = 1
    del deleted
    expect(closure=named(closure))
    closure(4)
    unbound = unbound_cell = 1
    return unbound, lambda: unbound_cell


def cell_of(value):
    return (lambda: value).__closure__[0]


def others(instance=Plain(), subclass=type("Text", (str,), {})("text"),
           impostor=type("int", (object,), {})(), ordered=collections.OrderedDict(a=1),
           kind=Plain, cell=cell_of([1])):
    expect(instance="<Plain>", subclass="<Text>", impostor="<int>", kind="<class 'Plain'>",
           ordered="<OrderedDict>" if PYTHON2 else "<collections.OrderedDict>", cell="<cell: [1]>")
    with_names()


class Worker(threading.Thread):
    pass


def with_names(thread=threading.Thread(name="idle"), worker=Worker(name="mine"), module=random,
               method=random.Random().shuffle, built_in=len, built_in_class=dict,
               with_metaclass=abc.ABCMeta("Abstract", (object,), {}),
               impostors=[type(name, (object,), {})() for name in ("type", "Thread", "function")]):
    expect(thread="<Thread 'idle'>", worker="<Worker 'mine'>", module="<module 'random'>",
           method=named(method, "method"), built_in="<built-in len>",
           built_in_class="<class 'dict'>", with_metaclass="<class 'Abstract'>",
           impostors="[<type>, <Thread>, <function>]")
    limits()


def limits(text="x" * 1000000, many=list(range(100000)), deep=[[[[[1]]]]], huge=-2 ** 5000,
           mapping=dict.fromkeys(range(100000)), wide=["y" * 250] * 32):
    expect(text=repr(text[:256]) + "...", many=repr(many[:32])[:-1] + ", ...]",
           deep="[[[[[...]]]]]", huge="<negative int of %d bits>" % huge.bit_length(),
           mapping=repr(dict.fromkeys(range(32)))[:-1] + ", ...}",
           wide=repr(wide[:4])[:-1] + ", 'yyyyyy'..., ...]")
    next(generator(5))


def generator(argument):
    for item in [argument + 1]:
        expect()
        yield globals()["modern"](1, b=2)


def finish():
    expected["<module>"] = {}
    hold(expected)


# Python 2 cannot parse these. From 3.12 the comprehension's variable takes the cell's slot.
exec("""
def modern(a, b):
    finish()
""" if PYTHON2 else """
def modern(a, %s *rest, b, c=3, **options):
    größe = 1
    def capture():
        return größe
    expect(capture=named(capture))
    return [comprehension() for unused in [1]]

def comprehension():
    if sys.version_info >= (3, 12):
        expected["modern"]["unused"] = [False, "1"]
    finish()
""" % ("/," if sys.version_info >= (3, 8) else ""))

exec("def values():\n%s    expect()\n    arguments(1, 2, 3, 4, 5, option=6)\n" % "".join(
    "    value%d = VALUES[%d]\n" % (index, index) for index in range(len(VALUES))))
globals()["values"]()
