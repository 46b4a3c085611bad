"""convert on the files of other tools. The expected values are taken from the same files, or are
what the tool's own reader says."""
import json
import os
import re
import shlex
import subprocess
from collections import Counter

import pytest

from harness import pprof
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS, conda_prefix, interpreter

SUBJECT = PROGRAMS / "two_phases.py"


@pytest.fixture
def read(stacktap, tmp_path):
    def read(*arguments, **options):
        result = stacktap.run("convert", *arguments, "-o", "read.pprof", **options)
        assert result.stderr == ""
        return pprof.read(tmp_path / "read.pprof")
    return read


@pytest.fixture
def produce(spawn):
    """Runs a profiler. Some fail at the end, when the program that they watch is gone."""
    def produce(*command):
        process = spawn(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        process.wait(timeout=60)
    return produce


@pytest.fixture
def produce_text(produce, tmp_path):
    """For a profiler that looks from outside, and can lose an interpreter while it starts."""
    def produce_text(name, *command):
        path = tmp_path / name

        def has_followed():
            path.unlink(missing_ok=True)
            produce(*command)
            return path.exists() and b"compute" in path.read_bytes()
        wait_until(has_followed, f"{command[0]} has followed the program past its start")
        return path.read_text(errors="replace")
    return produce_text


def total_of(lines, text, value=int):
    return sum(value(line.rpartition(" ")[2]) for line in lines if text in line)


def places(profile, name):
    """The kinds, names, files and lines of the stacks that end in that function."""
    return {tuple((frame.kind, frame.name, os.path.basename(frame.file), frame.line)
                  for frame in sample.frames[-2:])
            for sample in profile.samples if sample.names()[-1:] == [name]}


def resting(name):
    return {(("python", "<module>", SUBJECT.name, 16), ("python", name, SUBJECT.name, 12))}


@pytest.fixture
def austin(produce_text):
    def austin(*flags, program="austin", version="3.12"):
        text = produce_text("austin", conda_prefix("austin") / "bin" / program, "-i", "5ms", "-t",
                            "10s", "-o", "austin", *flags, interpreter(version), SUBJECT)
        return [line for line in text.splitlines() if line.startswith("P")]
    return austin


@pytest.mark.full
@pytest.mark.parametrize("flags, kind", [((), "wall"), (("-s",), "cpu"), (("-g", "-C"), "wall")])
def test_austin_gives_time(stacktap, read, austin, flags, kind):
    lines = austin(*flags)
    profile = read("austin", "--frames", "python")
    assert profile.sample_types == [(kind, "microseconds")]
    assert profile.total() == total_of(lines, "")
    assert profile.having("Job.compute").total() == total_of(lines, ":Job.compute:") > 100_000
    assert profile.label_values("pid") == {int(re.match(r"P(\d+)", lines[0])[1])}
    if kind == "wall":
        assert resting("Job.rest") <= places(profile, "Job.rest")
    shown = re.match(r"\w+ time: ([\d.]+) (m?s) in ", stacktap.run("convert", "austin").stdout)
    assert float(shown[1]) * {"s": 1e6, "ms": 1e3}[shown[2]] == \
        pytest.approx(profile.total(), rel=0.01)


@pytest.mark.full
def test_austin_gives_memory_and_idle_time(read, austin):
    changes = [int(line.rpartition(" ")[2]) for line in austin("-m")]
    profile = read("austin")
    assert profile.sample_types == [("released", "bytes"), ("allocated", "bytes")]
    assert profile.total("allocated") == sum(change for change in changes if change > 0) > 0
    assert profile.total("released") == -sum(change for change in changes if change < 0)

    rows = [list(map(int, line.rpartition(" ")[2].split(","))) for line in austin("-f")]
    profile = read("austin")
    assert profile.total("wall") == sum(time for time, _, _ in rows)
    assert profile.total("cpu") == sum(time for time, is_idle, _ in rows if not is_idle)
    assert profile.total("cpu") < profile.total("wall")


@pytest.mark.full
def test_austinp_gives_three_kinds_of_frame(read, austin):
    lines = austin("-k", program="austinp", version="3.10")
    asleep = read("austin").having("Py_BytesMain", "rest", "time_sleep")
    assert asleep.total() == sum(int(line.split()[-1]) for line in lines if re.search(
        ":Py_BytesMain:.*:rest:.*:time_sleep:", line)) > 0
    assert asleep.kinds() == {"native", "python", "kernel"}
    assert {tuple(sample.names("python")) for sample in asleep.samples} == {("<module>", "rest")}


@pytest.mark.full
def test_austin_merges_with_a_recording(stacktap, austin, tmp_path):
    lines = austin("-s")
    stacktap.run("record", "-o", "own.pprof", "--", DEBIAN_PYTHON, SUBJECT)
    merged = stacktap.run("convert", "austin", "own.pprof", "-o", "both.pprof")
    assert "samples/count is left out" in merged.stderr
    assert pprof.read(tmp_path / "both.pprof").total("cpu") == \
        1000 * total_of(lines, "") + pprof.read(tmp_path / "own.pprof").total("cpu")


@pytest.mark.full
def test_austins_binary_format_is_named(stacktap, austin):
    austin("--binary")
    assert "Austin's binary format" in stacktap.refuses("convert", "austin", status=1)


@pytest.fixture
def py_spy(produce_text):
    def py_spy(kind, *flags):
        return produce_text("spy", conda_prefix("py-spy") / "bin/py-spy", "record", "--idle", "-f",
                            kind, "-o", "spy", *flags, "--", interpreter("3.12"), "-Xsome;option",
                            SUBJECT)
    return py_spy


@pytest.mark.full
def test_py_spy_names_processes_and_threads(read, py_spy):
    lines = py_spy("raw", "--threads", "--subprocesses").splitlines()
    profile = read("spy")
    assert profile.total() == total_of(lines, "")
    assert profile.having("rest").total() == total_of(lines, ";rest (") > 0
    assert resting("rest") <= places(profile, "rest")
    assert profile.kinds() == {"python"}
    pid = int(re.match(r"process (\d+)", lines[0])[1])
    # py-spy may read the command line in the middle of the exec, when it is empty.
    name = None if lines[0].startswith(f'process {pid}:"";') else "python"
    labels = profile.having("rest").samples[0].labels
    assert (labels["pid"], labels["tid"], labels.get("process")) == (pid, pid, name)


@pytest.mark.full
def test_py_spy_in_speedscopes_format(read, py_spy):
    stored = json.loads(py_spy("speedscope", "--threads"))
    [thread] = stored["profiles"]
    seconds = Counter()
    for stack, weight in zip(thread["samples"], thread["weights"]):
        seconds[stored["shared"]["frames"][stack[-1]]["name"]] += weight
    profile = read("spy")
    assert thread["unit"] == "seconds" and profile.sample_types == [("time", "nanoseconds")]
    assert profile.having("rest").total() == pytest.approx(seconds["rest"] * 1e9) != 0
    assert resting("rest") <= places(profile, "rest")
    assert profile.kinds() == {"python"}


@pytest.mark.full
def test_py_spy_as_trace_events(read, py_spy):
    events = json.loads(py_spy("chrometrace"))
    profile = read("spy")
    for name in "compute", "rest":
        length = sum(event["ts"] * {"B": -1, "E": 1}[event["ph"]]
                     for event in events if event["name"] == name)
        assert profile.having("<module>", name).total() == 1000 * length > 0
    assert profile.kinds() == {"python"}


@pytest.mark.full
def test_py_spys_picture_is_named(stacktap, py_spy):
    py_spy("flamegraph")
    assert "-f raw" in stacktap.refuses("convert", "spy", status=1)


def follow_cure(spawn, message, **words):
    """Run the command that a message quotes, with these in place of its words."""
    command = shlex.split(re.search(r"with '(.*)'$", message)[1])
    spawn(*(words.get(word, word) for word in command)).finish()


@pytest.mark.full
def test_pythons_sampling_profiler(stacktap, spawn, read, produce, tmp_path):
    python = interpreter("3.15")
    produce(python, "-m", "profiling.sampling", "run", "--native", "--binary", "-o", "raw", SUBJECT)
    follow_cure(spawn, stacktap.refuses("convert", "raw", status=1), python=python, FILE="raw")
    lines = (tmp_path / "NEW").read_text().splitlines()
    profile = read("NEW", "--frames", "python")
    assert profile.total() == total_of(lines, "")
    assert profile.having("Job.compute").total() == total_of(lines, ":Job.compute:") > 0
    assert resting("Job.rest") <= places(profile, "Job.rest")
    assert profile.label_values("tid") == {int(re.match(r"tid:(\d+)", lines[0])[1])}

    for flag, name in ("--gecko", "Gecko"), ("--jsonl", "JSON lines"), ("--pstats", "pstats"), \
            ("--flamegraph", "a page"):
        spawn(python, "-m", "profiling.sampling", "replay", flag, "-o", "other", "raw").finish()
        assert name in stacktap.refuses("convert", "other", status=1)


def test_cprofiles_file_is_named(stacktap, spawn):
    spawn(DEBIAN_PYTHON, "-c", "import cProfile; cProfile.run('len([])', 'calls')").finish()
    assert "pstats" in stacktap.refuses("convert", "calls", status=1)


@pytest.mark.full
@pytest.mark.parametrize("flags, fields", [(("-g",), ("--header",)), ((), ("-F", "+pid"))])
def test_perf_script(stacktap, spawn, read, flags, fields):
    spawn("perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F", 499, "-o", "perf.data",
          *flags, "--", interpreter("3.12"), SUBJECT).finish()
    assert "perf script -i FILE" in stacktap.refuses("convert", "perf.data", status=1)
    text = spawn("perf", "script", "-i", "perf.data", *fields).finish().stdout
    profile = read("-", input=text)

    report = spawn("perf", "report", "-i", "perf.data", "--stdio", "--no-children", "-g", "none",
                   "-t", "|", "-F", "sample,period,sym").finish().stdout
    expected, found = Counter(), Counter()
    for count, period, level, name in re.findall(r"^ *(\d+) *\| *(\d+) *\|\[(.)\] (\S+)", report,
                                                 re.MULTILINE):
        if not name.startswith("0x"):
            expected[name, level == "k", "samples"] += int(count)
            expected[name, level == "k", "cpu"] += int(period)
    # The report counts a sample whose chain the script drops, so the text has no name for it.
    places = spawn("perf", "script", "-i", "perf.data", "-G", "-F", "time,ip,sym").finish().stdout
    for time, period in re.findall(r"([\d.]+): +(\d+) cpu-clock: *\n\n", text):
        address, name = re.search(rf"{time}: +(\w+) (\S+)", places).groups()
        is_kernel = int(address, 16) >= 2 ** 63
        expected -= {(name, is_kernel, "samples"): 1, (name, is_kernel, "cpu"): int(period)}
    for sample in profile.samples:
        for kind, value in sample.values.items():
            if sample.frames and sample.frames[-1].name != "[unknown]":
                found[sample.frames[-1].name, sample.frames[-1].kind == "kernel", kind] += value
    assert found == expected and profile.total() > 50
    assert profile.having(pprof.in_library("libz.so")).total() > 0
    assert any(len(sample.frames) > 1 for sample in profile.samples) == bool(flags)


@pytest.mark.slow
@pytest.mark.parametrize("mode, kind", [("cpu", "cpu"), ("wall", "wall")])
@pytest.mark.parametrize("extension", ["speedscope.json", "trace.json"])
def test_timelines_of_its_own_are_added_up_again(stacktap, read, tmp_path, mode, kind, extension):
    def totals(profile):
        sums = Counter()
        for sample in profile.samples:
            sums[tuple(sample.names("python"))] += sample.values[kind]
        return +sums
    stacktap.run("record", "--mode", mode, "-o", "own.pprof", "--", DEBIAN_PYTHON, SUBJECT)
    stacktap.run("convert", "own.pprof", "-o", f"own.{extension}")
    assert totals(read(f"own.{extension}")) == totals(pprof.read(tmp_path / "own.pprof"))

    stacktap.run("record", "--mode", mode, "-o", f"live.{extension}", "--", DEBIAN_PYTHON, SUBJECT)
    assert read(f"live.{extension}").having("<module>", "Job.compute").total(kind) > 0.2e9


@pytest.mark.full
def test_gos_legacy_text_has_a_way_round(stacktap, spawn, read, tmp_path):
    go = conda_prefix("go") / "bin/go"
    environment = os.environ | {"HOME": str(tmp_path), "CGO_ENABLED": "0",
                                "GOCACHE": str(conda_prefix("go") / "test-cache")}
    spawn(go, "build", "-o", "PROGRAM", PROGRAMS / "profiled.go", env=environment).finish()
    spawn(tmp_path / "PROGRAM").finish()
    for name in "allocs", "goroutine", "mutex":
        assert "legacy" in stacktap.refuses("convert", f"{name}.txt", status=1)

    cure = re.search("'go tool pprof (.*)'", stacktap.refuses("convert", "allocs.txt", status=1))
    spawn(go.with_name("pprof"), *cure[1].replace("FILE", "allocs.txt").split(),
          env=environment).finish()
    assert read("NEW").having("main.main", "main.work").total("alloc_space") > 0


def message(stacks, unit="count", scale=1, **fields):
    """pprof's JSON for stacks of locations, each of which is a list of names from the outermost."""
    strings, locations = ["", "cost", unit], []

    def index(table, entry):
        if entry not in table:
            table.append(entry)
        return table.index(entry)

    samples = [{"locationId": [1 + index(locations, each) for each in reversed(stack)],
                "value": [scale << number]} for number, stack in enumerate(stacks)]
    names = [[index(strings, name) for name in reversed(each)] for each in locations]
    return json.dumps({
        "sampleType": [{"type": 1, "unit": 2}], "periodType": {"type": 1, "unit": 2},
        "sample": samples,
        "location": [{"id": 1 + number, "line": [{"functionId": name} for name in each]}
                     for number, each in enumerate(names)],
        "function": [{"id": name, "name": name} for name in range(3, len(strings))],
        **{key: index(strings, value) for key, value in fields.items()}, "stringTable": strings})


HOOKED = [[["main"], ["work"], ["malloc"], ["inner"]],
          [["main"], ["work", "hook_12", "inlined"], ["inner"]],
          [["malloc"], ["main"], ["hook_3(int)"]],
          [["main"], ["hook_7"], ["malloc_usable_size"]],
          [["main"], ["(anonymous namespace)::Hook::operator()(int)"], ["inner"]],
          [["malloc"]]]
HOOKS = {"dropFrames": r"malloc|hook_\d+|(?i:.*::HOOK::operator\(\))", "keepFrames": "hook_7"}


def test_frames_are_dropped_as_each_file_asks(stacktap, tmp_path):
    (tmp_path / "hooked").write_text(message(HOOKED, **HOOKS))
    (tmp_path / "plain").write_text(message([[["main"], ["malloc"]]], scale=100))
    assert stacktap.run("convert", "plain", "hooked", "-f", "folded").stdout.splitlines() == [
        "main 16", "main;hook_7;malloc_usable_size 8", "main;malloc 100", "main;work 3",
        "malloc 32", "malloc;main 4"]
    copy = json.loads(stacktap.run("convert", "hooked", "-f", "json").stdout)
    assert copy["stringTable"][int(copy["dropFrames"])] == HOOKS["dropFrames"]
    assert len(copy["sample"]) == len(HOOKED)


@pytest.mark.parametrize("expression", ["(", "(a+)+(b+)+\\w{2}c"])
def test_an_expression_that_cannot_be_used_drops_nothing(stacktap, expression):
    name = "a" * 60 + "bc"
    result = stacktap.run("convert", "-", "-f", "folded",
                          input=message([[["main"], [name]]], dropFrames=expression))
    assert result.stdout == f"main;{name} 1\n"
    assert "keeps the frames that it asks to have dropped" in result.stderr


def test_dropped_frames_and_units_are_as_pprof_has_them(stacktap, go_pprof, tmp_path):
    for name, unit in ("coarse", "milliseconds"), ("fine", "us"):
        stacktap.run("convert", "-", "-o", f"{name}.pprof",
                     input=message(HOOKED, unit, 1000, **HOOKS))
    stacktap.run("convert", "coarse.pprof", "fine.pprof", "-o", "both.pprof")
    view = ("-tree", "-nodefraction=0", "-edgefraction=0", "-unit=ms", "-symbolize=none")
    expected = go_pprof(*view, "coarse.pprof", "fine.pprof").stdout
    assert "work" in expected and "inner" not in expected
    assert go_pprof(*view, "both.pprof").stdout == expected


@pytest.mark.parametrize("units, total", [
    (["microseconds"], "2.0 ms"), (["seconds", "ms"], "2002.00 s"), (["kilobytes"], "2.0 MiB"),
    (["bytes", "MB"], "2.0 GiB"), (["widgets", "widgets"], "4000 widgets")])
def test_units_are_converted(stacktap, tmp_path, units, total):
    for number, unit in enumerate(units):
        (tmp_path / str(number)).write_text(message([[["main"]]], unit, 2000))
    assert stacktap.run("convert", *range(len(units))).stdout.startswith(f"cost: {total}\n")


def test_units_of_different_things_do_not_mix(stacktap, tmp_path):
    for unit in "bytes", "seconds":
        (tmp_path / unit).write_text(message([[["main"]]], unit))
    assert "cost/seconds, not cost/bytes" in \
        stacktap.refuses("convert", "bytes", "seconds", status=1)


def test_fractions_survive_merging_storing_and_comparing(stacktap, tmp_path):
    (tmp_path / "parts").write_text("main;a 1.5\nmain;b 2.25\n")
    (tmp_path / "whole").write_text("main;a 2\n")
    stacktap.run("convert", "whole", "parts", "-o", "both.pprof")
    assert stacktap.run("convert", "both.pprof", "-f", "folded").stdout == \
        "main;a 3.5\nmain;b 2.25\n"
    assert stacktap.run("convert", "parts", "--base", "whole").stdout.startswith(
        "Total: 2 samples before, 3.75 samples now (+87.5%)\n")
