"""`watch --on raise` agrees with the interpreter on where, what and how often it raised."""
import collections
import json
import os
import re
import signal
import struct
import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness import pprof
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS, interpreter
from harness.watching import RUN, SUPPORTED, events_of, line_of, names, start_watch, step, summed_up

SOURCE = "watch/raises.py"


@pytest.fixture
def play(stacktap, target, tmp_path):
    """play(python, scene, *flags) returns the watch's result, and what the program told."""
    def run(python, scene, *flags):
        process = target(python, "-B", PROGRAMS / SOURCE, scene)
        # The ring is then large enough for a whole scene, however late stacktap gets to it.
        watch = start_watch(stacktap, process, "-f", "json", "-o", "events.json",
                            "--max-stack-bytes", "8M", *flags)
        print(file=process.stdin, flush=True)
        told = json.loads(process.read_line())
        result = watch.finish()
        result.stdout = (tmp_path / "events.json").read_text()
        return result, told
    return run


def counted(result):
    return {(kind, int(line)): int(count) for count, kind, line
            in re.findall(r"(\d+) (\S+) at \S+raises.py:(\d+) in", result.stderr)}


@SUPPORTED
def test_types_messages_and_stacks(play, version):
    result, told = play(interpreter(version), "messages", "--on", "raise")
    assert [summed_up(event) for event in events_of(result)] == told
    assert f"raise: {len(told)} events\n" in result.stderr
    assert "could not" not in result.stderr


def test_a_message_that_takes_code_is_not_claimed(play, some_python):
    result, _ = play(some_python, "unknowable", "--on", "raise")
    events = events_of(result)
    assert not any("message" in event for event in events)
    assert [event["arguments"] for event in events[:3]] == \
        ["(404, 'gone')", "(<Wordy>)", "(<object>)"]
    assert events[3]["arguments"].endswith("30, 31, ...])")


@SUPPORTED
def test_passing_on_is_no_event(play, version):
    result, told = play(interpreter(version), "passing",
                        "--on", "raise:ValueError", "--on", "raise:ImportError")
    events = events_of(result)
    assert [event["message"] for event in events] == [each["message"] for each in told]
    assert [summed_up(event)["frames"][-1] for event in events[:-1]] == \
        [each["frames"][-1] for each in told[:-1]]


def test_what_only_resembles_passing_on(play, some_python):
    """One borrows a traceback, and `import` takes its frames out of another."""
    result, _ = play(some_python, "anew", "--on", "raise:ValueError",
                     "--on", "raise:ModuleNotFoundError")
    assert [event["message"] for event in events_of(result)] == \
        ["second"] + ["No module named 'no_such_module'"] * 50


@SUPPORTED
def test_a_traceback_of_none(play, version):
    result, told = play(interpreter(version), "untraced", "--on", "raise:ValueError")
    assert [(event["message"], summed_up(event)["frames"][-1]) for event in events_of(result)] == \
        [(each["message"], each["frames"][-1]) for each in told]


def test_two_functions_on_one_line(stacktap, target):
    process = target(DEBIAN_PYTHON, RUN, "", """if 1:
        for name in "first", "second", "second":
            try: exec(f"def {name}(): 1 / 0\\n{name}()")
            except Exception: pass""")
    watch = start_watch(stacktap, process, "--on", "raise:ArithmeticError")
    process.finish(0, "\n")
    assert re.findall(r"(\d+) \w+ at <string>:1 in (\w+)", watch.finish().stderr) == \
        [("2", "second"), ("1", "first")]


def test_a_type_matches_its_subclasses(play, some_python):
    expected = {
        "LookupError": ["KeyError", "IndexError", "Refused", "Mixed"],
        "KeyError": ["KeyError", "Mixed"],
        "__main__.Refused": ["Refused", "Mixed"],
        "Refused.Inner": ["Refused.Inner"],
        "ValueError": ["ValueError", "Refused.Inner", "json.decoder.JSONDecodeError"],
        "json.JSONDecodeError": ["json.decoder.JSONDecodeError"],
        "IOError": ["OSError"],
        "Error": [],
        "other.Refused": [],
    }
    result, _ = play(some_python, "family", *(f"--on=raise:{name}" for name in expected))
    assert {name: [event["type"] for event in events_of(result) if event["on"] == f"raise:{name}"]
            for name in expected} == expected


@pytest.mark.parametrize("scene", ["storm", "storms"])
def test_the_summary_counts_what_got_no_stack(play, some_python, scene):
    result, _ = play(some_python, scene, "--on", "raise", "--max-rate", 1)
    first, second = line_of(SOURCE, "{}[number]"), line_of(SOURCE, "[][number]")
    assert counted(result) == \
        {("IndexError", second): 20000, ("KeyError", first): 15000, ("ValueError", first): 5000}
    assert 3 <= len(events_of(result)) < 1000


def test_a_profile_has_every_raise_at_its_line(stacktap, target, tmp_path):
    process = target(DEBIAN_PYTHON, "-B", PROGRAMS / SOURCE, "storm")
    watch = start_watch(stacktap, process, "--on", "raise:LookupError", "-o", "out.pb.gz")
    process.finish(0, "\n")
    watch.finish()
    counts = collections.Counter()
    for sample in pprof.read(tmp_path / "out.pb.gz").samples:
        counts[sample.frames[-1].line] += sample.values["events"]
    assert counts == {line_of(SOURCE, "{}[number]"): 15000, line_of(SOURCE, "[][number]"): 20000}


@pytest.mark.full
def test_the_line_of_cython_code(stacktap, target, tmp_path):
    (tmp_path / "fast.pyx").write_text("def check(n):\n    if n:\n        raise KeyError(n)\n")
    subprocess.run(["cython3", "-3", "fast.pyx"], cwd=tmp_path, check=True)
    subprocess.run(["gcc", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), "fast.c",
                    "-o", "fast.so"], cwd=tmp_path, check=True)
    process = target(DEBIAN_PYTHON, RUN, "", "import sys; sys.path.append('.'); import fast",
                     "fast.check(7)")
    step(process)
    watch = start_watch(stacktap, process, "--on", "raise", "--count", 1, "-f", "json")
    printed = process.finish(1, "\n").stderr
    [event] = events_of(watch.finish())
    assert 'File "{file}", line {line}, in {name}\n'.format(**event["frames"][-1]) in printed
    assert (event["frames"][-1]["name"], event["message"]) == ("fast.check", "7")


def test_a_full_ring_loses_no_count(stacktap, target):
    process = target(DEBIAN_PYTHON, "-B", PROGRAMS / SOURCE, "storm", "family")
    watch = start_watch(stacktap, process, "--on", "raise:LookupError", "--max-rate", 100000)
    watch.send_signal(signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    process.read_line()
    watch.send_signal(signal.SIGCONT)
    result = watch.finish()
    assert "were skipped" in result.stderr
    assert sorted(counted(result).values()) == [1, 1, 1, 1, 15000, 20000]


@SUPPORTED
def test_locals_are_those_of_the_moment(play, version):
    result, told = play(interpreter(version), "variables", "--on", "raise", "--locals")
    frames = [[frame for frame in event["frames"] if frame["kind"] == "python"]
              for event in events_of(result)]
    assert [{each["name"]: each["value"] for each in stack[-1]["locals"]}
            for stack in frames] == told
    assert [stack[-2]["locals"][0]["value"] for stack in frames] == \
        [each["number"] for each in told]


def test_the_stack_is_mixed(stacktap, target):
    process = target(DEBIAN_PYTHON, RUN, "", """if 1:
        compare = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 1 // 0)
        ctypes.CDLL(None).qsort(ctypes.create_string_buffer(2), 2, 1, compare)""", "")
    watch = start_watch(stacktap, process, "--on", "raise:ArithmeticError", "--count", 1, "-f",
                        "json")
    step(process)
    event, = events_of(watch.finish())
    assert re.search("inner <module> .*ffi_call .*qsort.* <lambda>", " ".join(names(event)))


def test_a_command_and_its_fork(stacktap):
    """The child goes on until it has been seen. It has not touched the names of the types."""
    watch = stacktap.start("watch", "--on", "raise:ArithmeticError", "--", DEBIAN_PYTHON, "-c",
                           """if 1:
        import os, select
        if os.fork():
            os.wait()
        else:
            while not select.select([0], [], [], 0.01)[0]:
                try: 1 / 0
                except Exception: pass""")
    assert watch.read_line() == "#1 raise: ZeroDivisionError: division by zero"
    print(file=watch.stdin, flush=True)
    assert re.search(r"\d+ ZeroDivisionError at <string>:7 in <module> \(#1\)",
                     watch.finish().stderr)


def test_a_fork_that_ends_without_probes_is_told_of(stacktap, target):
    process = target(DEBIAN_PYTHON, RUN, "", """if 1:
        if not os.fork():
            try: 1 / 0
            finally: os._exit(0)
        os.wait()""", "")
    watch = start_watch(stacktap, process, "--children", "--on", "raise:ArithmeticError")
    watch.send_signal(signal.SIGSTOP)
    step(process)
    watch.send_signal(signal.SIGCONT)
    process.finish(0, "\n")
    assert "first events may be missing" in watch.finish().stderr


def test_throw_points_to_raise(play):
    result, _ = play(DEBIAN_PYTHON, "family", "--on", "throw")
    assert "for Python's, use --on raise" in result.stderr


def test_a_program_without_python(stacktap):
    result = stacktap.run("watch", "--on", "raise", "--on", "uncaught", "--", "true")
    assert result.stderr.count("could not watch: no CPython was seen") == 2
    assert "0 events" not in result.stderr


def test_an_interpreter_that_has_the_function_inlined(stacktap, target, tmp_path):
    """In this copy the name is that of a function which, likewise, is there but is not called."""
    symbols = subprocess.check_output(["nm", "-DS", DEBIAN_PYTHON], text=True)
    real, unused = (
        struct.pack("QQ", *(int(number, 16) for number in
                            re.search(rf"(\w+) (\w+) T {name}\n", symbols).groups()))
        for name in ("PyTraceBack_Here", "PyOS_AfterFork"))
    copy = tmp_path / "python3"
    copy.write_bytes(Path(DEBIAN_PYTHON).read_bytes().replace(real, unused))
    copy.chmod(0o755)
    process = target(copy, RUN, "", "1 / 0")
    watch = start_watch(stacktap, process, "--on", "raise")
    process.finish(1, "\n")
    summary = watch.finish().stderr
    assert "PyTraceBack_Here inlined" in summary and "0 events" not in summary


def test_being_killed_leaves_no_probe(stacktap, target):
    """A fork has a copy of its parent's probes, even if it is not observed."""
    process = target(DEBIAN_PYTHON, RUN, "", """if 1:
        child = os.fork()
        signal.pause() if not child else print(child)""", "")

    def code_of(pid):
        mapping = re.search(r"(\w+)-(\w+) r-xp", Path(f"/proc/{pid}/maps").read_text())
        start, end = (int(number, 16) for number in mapping.groups())
        with open(f"/proc/{pid}/mem", "rb") as memory:
            return hash(os.pread(memory.fileno(), end - start, start))
    code = code_of(process.pid)
    watch = start_watch(stacktap, process, "--on", "raise", "--on", "uncaught")
    print(file=process.stdin, flush=True)
    child = int(process.read_line())
    assert code_of(process.pid) != code
    watch.kill()
    wait_until(lambda: code_of(process.pid) == code_of(child) == code, "no probe is left")


@pytest.mark.full
def test_an_old_python(stacktap, target):
    process = target(interpreter("3.7"), RUN, "", "1 / 0")
    watch = start_watch(stacktap, process, "--on", "raise")
    print(file=process.stdin, flush=True)
    result = watch.finish()
    assert "that takes Python 3.8 or later" in result.stderr and not result.stdout


@pytest.mark.parametrize("rule, cause", [
    ("raise:", "raise needs a value"), ("raise:KeyError,OSError", "not the name of a class"),
    ("raise:a..b", "not the name of a class"), ("raise:" + "x" * 128, "not the name of a class"),
    ("uncaught:KeyError", "takes no value"), ("raises", "did you mean raise?")])
def test_a_bad_rule(stacktap, rule, cause):
    assert cause in stacktap.run("watch", "--on", rule, "-p", 1, status=2).stderr
