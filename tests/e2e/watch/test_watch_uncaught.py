"""`watch --on uncaught` reports what the interpreter gives its hooks, and nothing else."""
import json
import re
import subprocess

from harness.tools import DEBIAN_PYTHON, PROGRAMS, interpreter
from harness.watching import RUN, SUPPORTED, as_told, events_of, start_watch


def play(stacktap, target, python, arguments, *flags):
    process = target(python, "-B", PROGRAMS / "watch/uncaught.py", *arguments)
    watch = start_watch(stacktap, process, "--on", "uncaught", *flags)
    program = process.finish(1, "\n")
    return watch.finish(), program


@SUPPORTED
def test_with_hooks_of_its_own(stacktap, target, version):
    result, program = play(stacktap, target, interpreter(version), ["hooks"], "-f", "json")
    told = [json.loads(line) for line in program.stdout.splitlines()]
    assert [as_told(event) for event in events_of(result)] == told
    assert {each["ends"] for each in told} == {"thread", "task", "program"}
    assert "could not" not in result.stderr


def test_the_text_has_the_lines_that_python_prints(stacktap, target):
    def places(text):
        return sorted(re.findall(r'File "\S+", line \d+, in \S+', text))
    result, program = play(stacktap, target, DEBIAN_PYTHON, [], "--locals")
    last = result.stdout.split("\n\n")[-2]
    assert places(last) == places(program.stderr.partition("\nKeyError: 7")[0].rpartition(
        "Traceback")[2] + program.stderr.partition("\nKeyError: 7")[2])
    assert re.search(r"uncaught: raises.Refused: order 7\n.*; it ends the program\n(?s:.*)"
                     r"argument order = 7\ncaused by ValueError: invalid literal(?s:.*)"
                     r"\nwhile handling KeyError: 7\n", last)
    assert "\nin the group: OSError: [Errno 5] hidden\n" in result.stdout


def test_a_module_and_a_worker_process(stacktap, target, some_python, tmp_path):
    """Workers fail one after another, until one has had its probes in time."""
    (tmp_path / "job.py").write_text("""if 1:
        import multiprocessing, os, select, time
        def work():
            time.sleep(0.05)
            raise KeyError("worker")
        print("ready", flush=True)
        while not select.select([0], [], [], 0)[0]:
            worker = multiprocessing.get_context("fork").Process(target=work)
            worker.start()
            worker.join()
        raise OSError("parent")""")
    process = target(some_python, "-B", "-m", "job", stderr=subprocess.DEVNULL)
    watch = start_watch(stacktap, process, "--children", "--on", "uncaught", "-f", "json")
    first = json.loads(watch.read_line())
    process.finish(1, "\n")
    last = events_of(watch.finish())[-1]
    assert (first["message"], first["ends"], first["frames"][-1]["name"]) == \
        ("'worker'", "program", "work")
    assert (last["message"], last["pid"]) == ("parent", process.pid) and first["pid"] != last["pid"]


def test_a_cause_whose_traceback_is_none(stacktap, target, some_python):
    process = target(some_python, RUN, "", "raise KeyError from OSError().with_traceback(None)")
    watch = start_watch(stacktap, process, "--on", "uncaught", "-f", "json")
    process.finish(1, "\n")
    [event] = events_of(watch.finish())
    assert [(cause["type"], cause["frames"]) for cause in event["causes"]] == [("OSError", [])]
