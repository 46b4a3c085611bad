"""The formats that keep time order: speedscope and trace."""
import json
import re
from collections import Counter
from itertools import groupby

import pytest

from harness import pprof, timeline
from harness.processes import wait_until
from harness.stacktap import RATE, is_sampling
from harness.tools import DEBIAN_PYTHON, PROGRAMS, npm_package

FILES = ("out.speedscope.json", "out.trace.json")
UNORDERED = "[not in time order]"
PERIOD = 10**9 // RATE
PHASES = ("first", "nap", "second")

each_format = pytest.mark.parametrize("name", FILES)


@pytest.fixture
def record_phases(stacktap, target, tmp_path):
    """Gives the file, with the program's `pid` and `log` and stacktap's `stderr`."""
    class Recorded:
        def __init__(self, name, *flags):
            process = target(DEBIAN_PYTHON, PROGRAMS / "phases.py")
            self.path, self.pid = tmp_path / name, process.pid
            recorder = stacktap.start("record", "-r", RATE, "-p", self.pid, "-o", name, *flags)
            wait_until(lambda: recorder.poll() is not None or is_sampling(recorder.pid),
                       "stacktap samples")
            print(file=process.stdin, flush=True)
            self.log = json.loads(process.read_line())
            recorder.terminate()
            self.stderr = recorder.finish().stderr
            self.document = json.loads(self.path.read_text())
    return Recorded


def phase_of(found):
    return found.name if found.name in PHASES and UNORDERED not in found.path else None


def order_of(slices):
    """A phase counts if it has a few samples: a thread runs briefly even to fall asleep."""
    runs = [(name, sum(found.length for found in group))
            for name, group in groupby(filter(phase_of, slices), phase_of)]
    return [name for name, length in runs if length > 20 * PERIOD]


@pytest.mark.quick("out.speedscope.json-wall-expected1")
@pytest.mark.parametrize("name, mode, expected", [
    (FILES[0], "cpu", ["first", "second", "first"]),
    (FILES[0], "wall", ["first", "nap", "second", "first"]),
    (FILES[1], "gil", ["first", "second", "first"]),
])
def test_phases_are_in_order(record_phases, name, mode, expected):
    recorded = record_phases(name, "--mode", mode)
    slices = timeline.read(recorded.path)[recorded.pid]
    assert order_of(slices) == expected
    undated = sum(found.length for found in slices if found.name == UNORDERED)
    assert undated <= (0 if mode == "cpu" else 0.2 * slices[-1].end)


@pytest.mark.quick("cpu-phases0-0.95")
@pytest.mark.parametrize("mode, phases, share", [
    ("cpu", ("first", "second"), 0.95), ("wall", PHASES, 0.8), ("off-cpu", ("nap",), 0.8),
    ("gil", ("first", "second"), 0.8)])
def test_phases_are_at_the_times_that_the_program_saw(record_phases, mode, phases, share):
    recorded = record_phases(FILES[1], "--mode", mode)
    origin = int(recorded.document["otherData"]["startUnixNanoseconds"])
    slices = timeline.read(recorded.path)[recorded.pid]
    for phase in phases:
        shown = [found for found in slices if phase_of(found) == phase]
        inside = sum(max(0, min(found.end, end - origin) - max(found.start, start - origin))
                     for found in shown for name, start, end in recorded.log if name == phase)
        assert inside >= share * sum(found.length for found in shown) > 50 * PERIOD, (
            phase, origin, recorded.log, shown[0], shown[-1])


@pytest.mark.slow
def test_states_and_threads_are_shown_and_stacks_are_shaped(record_phases):
    recorded = record_phases(FILES[1], "--mode", "wall", "--frames", "python",
                             "--exclude-file", "threading.py")
    threads = timeline.read(recorded.path)
    times = timeline.self_times(threads.pop(recorded.pid))
    assert times["<module>", "timed", "nap", "[sleeping]"] > 0.25e9
    assert times["<module>", "timed", "second", "burn", "[running]"] > 0.1e9

    (tid, bystander), = threads.items()
    assert [found.name for found in bystander] == [
        "timed", "wait_for_main", "Condition.wait", "[sleeping]"]
    assert bystander[0].length >= recorded.log[-1][2] - recorded.log[0][1]
    assert {"ph": "M", "name": "thread_name", "pid": recorded.pid, "tid": tid,
            "args": {"name": 'by "stander"\x1b[2J 🐍'}} in recorded.document["traceEvents"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--max-spans", 3)])
def test_every_sample_is_there_even_past_the_bound(record_phases, flags):
    recorded = record_phases(FILES[0], *flags)
    slices = [found for thread in timeline.read(recorded.path).values() for found in thread]
    samples = int(re.search(r"([\d,]+) samples", recorded.stderr)[1].replace(",", ""))
    assert sum(timeline.self_times(slices).values()) == samples * PERIOD
    assert recorded.stderr.count("the timeline is full") == bool(flags)
    if flags:
        ordered = [found for found in slices if UNORDERED not in found.path]
        assert 1 <= len(timeline.self_times(ordered)) <= 3
        assert any(found.path[0] == UNORDERED and found.name == "second" for found in slices)


@pytest.mark.quick("out.trace.json")
@each_format
def test_convert_keeps_every_total_and_says_that_the_order_is_lost(stacktap, tmp_path, name):
    stacktap.run("record", "--mode", "wall", "-o", "in.pb.gz", "--", DEBIAN_PYTHON,
                 PROGRAMS / "phases.py", input="\n\n")
    stacktap.run("convert", "in.pb.gz", "-o", name)
    expected = Counter()
    for sample in pprof.read(tmp_path / "in.pb.gz").samples:
        path = (UNORDERED, *(sample.names() or ["[no frames]"]), f"[{sample.labels['state']}]")
        expected[sample.labels["tid"], path] += sample.weight
    assert len(expected) > 3
    assert expected == {(tid, path): time for tid, slices in timeline.read(tmp_path / name).items()
                        for path, time in timeline.self_times(slices).items()}


@each_format
def test_dump(stacktap, spinner, tmp_path, name):
    stacktap.run("dump", spinner.pid, "--frames", "python", "-o", name)
    (path,) = timeline.self_times(timeline.read(tmp_path / name)[spinner.pid])
    assert path[:5] == (UNORDERED, "<module>", "outer", "middle", "inner")


@each_format
def test_names_stay_text(stacktap, tmp_path, name):
    (tmp_path / "in.folded").write_bytes('a"},\\;\x1b[2J\x9b\u202e%s🐍'.encode() + b"\xff 7\n")
    stacktap.run("convert", "in.folded", "-o", name)
    (path,) = timeline.self_times(timeline.read(tmp_path / name)[0])
    assert path == (UNORDERED, 'a"},\\', "\x1b[2J\x9b\u202e%s🐍\\xff")


def test_refusals(stacktap, tmp_path):
    (tmp_path / "in.folded").write_text("a 1\n")
    (tmp_path / "base.folded").write_text("a 1\n")
    assert "cannot show negative amounts" in stacktap.refuses(
        "convert", "in.folded", "--base", "base.folded", "-f", "trace", status=1)
    assert "-f speedscope" in stacktap.refuses(
        "record", "--max-spans", 5, "--", "true", status=125)


@pytest.mark.full
def test_the_schema_of_speedscope_accepts_the_files(record_phases, stacktap, target, tmp_path):
    import jsonschema

    schema = json.loads(
        (npm_package("speedscope") / "dist/release/file-format-schema.json").read_text())
    document = record_phases(FILES[0], "--mode", "wall", "-r", 99).document
    jsonschema.validate(document, schema)

    idle = target(DEBIAN_PYTHON, PROGRAMS / "phases.py")
    for command in (("dump", idle.pid), ("record", "-p", idle.pid, "-d", "50ms")):
        output = stacktap.run(*command, "-f", "speedscope", "-o", "-").stdout
        jsonschema.validate(json.loads(output), schema)

    document["profiles"][0]["unit"] = "count"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)
