"""Strict readers of the speedscope and trace formats. Both give each thread's slices, by its id."""
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Slice:
    path: tuple  # the names of the slices around it, and its own
    start: int  # nanoseconds
    end: int

    @property
    def name(self):
        return self.path[-1]

    @property
    def length(self):
        return self.end - self.start


def _slices(edges):
    """Check that (opens, name, time) triples are in order and nest."""
    slices, names, starts, now = [], [], [], 0
    for opens, name, time in edges:
        assert time >= now
        now = time
        if opens:
            names.append(name)
            starts.append(time)
        else:
            slices.append(Slice(tuple(names), starts.pop(), time))
            assert names.pop() == name and slices[-1].length > 0
    assert not names
    return sorted(slices, key=lambda found: (found.start, len(found.path)))


def read_speedscope(path):
    document = json.loads(path.read_text("ascii"))
    frames = document["shared"]["frames"]
    threads = {}
    for profile in document["profiles"]:
        tid = re.search(r"\(tid (\d+)\)", profile["name"])
        assert all(event["at"] <= profile["endValue"] for event in profile["events"])
        threads[int(tid[1]) if tid else 0] = _slices(
            (event["type"] == "O", frames[event["frame"]]["name"], event["at"])
            for event in profile["events"])
    return threads


def read_trace(path):
    edges = defaultdict(list)
    for event in json.loads(path.read_text("ascii"), parse_float=Decimal)["traceEvents"]:
        assert event["ph"] in "BEM"
        if event["ph"] != "M":
            edges[event["tid"]].append((event["ph"] == "B", event["name"], int(event["ts"] * 1000)))
    return {tid: _slices(found) for tid, found in edges.items()}


def read(path):
    return read_trace(path) if path.name.endswith(".trace.json") else read_speedscope(path)


def self_times(slices):
    """Map each path to the time in which it is the whole stack."""
    times = defaultdict(int)
    for found in slices:
        times[found.path] += found.length
        times[found.path[:-1]] -= found.length
    return {path: time for path, time in times.items() if path and time}
