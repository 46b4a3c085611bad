"""`watch --locals` on the events that are no exceptions, and on objects that have names."""
import signal

import pytest

from harness.tools import interpreter
from harness.watching import RUN, SUPPORTED, events_of, start_watch

PROGRAM = """if 1:
    def deep(level):
        return deep(level - 1) if level else work(2 ** 70, kind=OSError)
    def work(number, *, kind):
        table, text, action = {"a": (1.5, None)}, "\\u20ac" * 300, deep
        %s
        table.clear()
    deep(100)"""


@pytest.mark.parametrize("rule, statement, status", [
    ("crash", "ctypes.string_at(0)", -signal.SIGSEGV),
    ("signal:WINCH", "signal.signal(28, print), signal.raise_signal(28)", 0),
    ("call:libc:getppid", "os.getppid()", 0)], ids=["crash", "signal", "call"])
def test_the_values_of_that_moment(stacktap, target, some_python, rule, statement, status):
    process = target(some_python, RUN, "", PROGRAM % statement)
    watch = start_watch(stacktap, process, "--on", rule, "--locals", "-f", "json")
    process.finish(status, "\n")
    [event] = events_of(watch.finish())
    stack = [(frame["name"], {each["name"]: each["value"] for each in frame.get("locals", ())})
             for frame in event["frames"]]
    assert dict(stack)["work"] == {
        "number": repr(2 ** 70), "kind": "<class 'OSError'>", "table": "{'a': (1.5, None)}",
        "text": repr("€" * 256) + "...", "action": "<function deep>"}
    # Only the innermost frames have theirs.
    levels = [values.get("level") for name, values in reversed(stack) if name == "deep"]
    assert levels[:60] == [str(level) for level in range(60)] and set(levels[64:]) == {None}


@SUPPORTED
def test_objects_are_named(stacktap, target, version):
    process = target(interpreter(version), RUN, "", """if 1:
        class Worker(threading.Thread):
            def __init__(self, name):
                self.first = 1
                super().__init__(name=name)
        class Plain:
            def __init__(self):
                self.a, self.b = "x", [2]
        def work(method, module, built_in, thread, opened, attributes, long, longer):
            raise FloatingPointError
        opened = Worker("opened")
        vars(opened)
        work(opened.run, os, len, Worker("fresh"), opened, vars(Plain()), -3 ** 500, 2 ** 9000)""")
    watch = start_watch(stacktap, process, "--on", "raise:FloatingPointError", "--locals",
                        "--frames", "python", "-f", "json")
    process.finish(1, "\n")
    [event] = events_of(watch.finish())
    assert [each["value"] for each in event["frames"][-1]["locals"]] == [
        "<method Thread.run>", "<module 'os'>", "<built-in len>", "<Worker 'fresh'>",
        "<Worker 'opened'>", "{'a': 'x', 'b': [2]}", str(-3 ** 500), "<int of 9001 bits>"]
