"""`watch --locals` on the events that are no exceptions."""
import signal

import pytest

from harness.watching import RUN, events_of, start_watch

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
