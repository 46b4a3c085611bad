"""Running `stacktap watch`, and reading its events."""
import json

from harness.processes import read_until
from harness.tools import PROGRAMS, PYTHON_VERSIONS
from harness.versions import versions

RUN = PROGRAMS / "watch/run.py"
# The interpreters whose exceptions can be watched.
SUPPORTED = versions("debian", *PYTHON_VERSIONS[PYTHON_VERSIONS.index("3.8"):])


def start_watch(stacktap, process, *arguments):
    """Return a `stacktap watch` of a process, once it has said that it is watching."""
    watch = stacktap.start("watch", "-p", process.pid, *arguments)
    read_until(watch.stderr.fileno(), b"Ctrl-C ends it\n")
    return watch


def step(process):
    """Have run.py run its next statement."""
    print(file=process.stdin, flush=True)
    assert process.read_line() == "done"


def events_of(result):
    return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


def names(event, kind=None):
    return [frame["name"] for frame in event["frames"] if kind in (None, frame["kind"])]


def line_of(source, text):
    """Return the number of the first line of a test program that holds `text`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def summed_up(exception):
    """Return an event, or one of its causes, as programs/watch/raises.py describes an exception."""
    return {"type": exception.get("type"), "message": exception.get("message"),
            "frames": [[frame["name"], frame["line"]] for frame in exception["frames"]
                       if frame["kind"] == "python"]}


def as_told(event):
    """The same for an `uncaught` event and programs/watch/uncaught.py."""
    causes = [dict(summed_up(cause), relation=cause["relation"]) for cause in event["causes"]]
    told = dict(summed_up(event), ends=event["ends"], causes=causes)
    # This one has no traceback, so the event shows where it was dropped.
    return dict(told, frames=[]) if told["message"] == "'never raised'" else told
