"""watch: calls and C++ exceptions, and what becomes of events."""
import re
import signal
from pathlib import Path

import pytest

from harness import pprof
from harness.builds import symbols
from harness.processes import wait_until
from harness.stacktap import count_timers
from harness.tools import DEBIAN_PYTHON
from harness.watching import RUN, events_of, names, start_watch, step

BREAKPOINT = b"\xcc"


@pytest.fixture
def throws(compiled):
    return compiled("watch/throws.cc", "-g", "-shared", "-fPIC", compiler="g++")


@pytest.fixture
def watched(stacktap, target, throws):
    """Run a statement under a watch, and return the watch's output."""
    def run(statement, *flags, status=0):
        process = target(DEBIAN_PYTHON, RUN, throws, statement)
        watch = start_watch(stacktap, process, *flags)
        process.finish(status, "\n")
        return watch.finish()
    return run


def is_probed(pid, library, function="sell"):
    """Tell from a process's memory whether a function starts with a breakpoint."""
    start = re.search(rf"^(\w+)-.*{library}$", Path(f"/proc/{pid}/maps").read_text(), re.M)[1]
    address = next(address for name, address, _ in symbols(library) if name == function)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(int(start, 16) + address)
        return memory.read(1) == BREAKPOINT


def test_types_and_messages(watched):
    events = events_of(watched("library.throw_all()", "--on", "throw", "-f", "json"))
    assert [(event["type"], event.get("message")) for event in events] == [
        ("shop::Refused", "out of stock"), ("shop::Mixed", "second base"),
        ("shop::Own", "a message of its own, on the heap"), ("std::bad_alloc", "std::bad_alloc"),
        ("shop::Tagged", None), ("int", None)]


def test_an_uncaught_exception_as_text(watched):
    text = watched("library.sell(-1)", "--on", "throw", status=-signal.SIGABRT).stdout
    assert text.startswith("#1 throw: (std::invalid_argument) negative price\\n\\x1b[2J\n")
    assert re.search(r"in inner\n.*native  sell .*native  shop::check ", text, re.S)


@pytest.mark.full
def test_a_shape_error_in_pytorch(stacktap, target):
    process = target(DEBIAN_PYTHON, RUN, "", "import torch",
                     "try: torch.ones(2, 3) @ torch.ones(4, 5)\n"
                     "except RuntimeError as error: print(error)")
    step(process)
    watch = start_watch(stacktap, process, "--on", "throw", "-f", "json")
    message = process.finish(0, "\n").stdout.splitlines()[0]
    event = events_of(watch.finish())[0]
    assert (event["type"], event["message"]) == ("c10::Error", message)
    assert "outer" in names(event) and "at::native::matmul" in names(event)


@pytest.mark.quick("shop::check")
@pytest.mark.parametrize("name", ["shop::check", "check", "_ZN4shop5checkEi", "throws:shop::check"])
def test_the_names_of_a_function(watched, name):
    [event] = events_of(watched("library.sell(1)", "--on", f"call:{name}", "-f", "json"))
    assert names(event)[-2:] == ["sell", "shop::check"]
    assert names(event, "python") == ["<module>", "outer", "inner", "<module>"]


def test_each_stack_once_and_a_sum(watched):
    result = watched("for _ in range(7): library.sell(1)\nlibrary.sell(2)", "--on", "call:sell")
    assert re.findall(r'^(#\d) call: sell$|"<string>", line (\d)', result.stdout, re.M) == [
        ("#1", ""), ("", "1"), ("#2", ""), ("", "2")]
    assert "7 times #1 call: sell" in result.stderr
    assert result.stderr.endswith("call:sell: 8 events\n")


def test_a_hot_call_has_exact_totals(watched, tmp_path):
    result = watched("for _ in range(20000): library.sell(1)", "--on", "call:sell",
                     "--max-rate", 10, "-o", "calls.pb.gz")
    skipped = int(re.search(r"20000 events; the stacks of (\d+) were skipped", result.stderr)[1])
    profile = pprof.read(tmp_path / "calls.pb.gz")
    assert profile.total() == 20000
    assert 18000 < skipped == profile.having("[lost]").total() <= 19990
    assert profile.having("sell").total() == 20000 - skipped


def test_count_and_shaping(stacktap, target, throws):
    process = target(DEBIAN_PYTHON, RUN, throws, "while True: library.sell(1)")
    watch = start_watch(stacktap, process, "--on", "call:sell", "--count", 3, "-f", "json",
                        "--frames", "python", "--limit", 2)
    print(file=process.stdin, flush=True)
    result = watch.finish()
    assert [names(event) for event in events_of(result)] == [["inner", "<module>"]] * 3
    assert "call:sell: 3 events\n" in result.stderr


def test_a_library_that_is_loaded_later_and_a_child(stacktap, target, throws):
    process = target(DEBIAN_PYTHON, RUN, "", f"library = ctypes.CDLL('{throws}')",
                     "library.sell(1)",
                     "if os.fork(): os.wait(); os._exit(0)\n"
                     "import time\n"
                     "while True: library.sell(1); time.sleep(0.01)")
    watch = start_watch(stacktap, process, "--children", "--on", "call:throws:sell", "-f", "json",
                        "--count", 2)
    step(process)
    # The breakpoint is there a moment before a program is attached to it.
    wait_until(lambda: is_probed(process.pid, throws) and count_timers(watch.pid),
               "the probe is planted")
    step(process)
    print(file=process.stdin, flush=True)
    result = watch.finish()
    assert [event["pid"] == process.pid for event in events_of(result)] == [True, False]
    assert "its first events may be missing" in result.stderr


def test_the_first_instants_of_a_command(stacktap, throws):
    result = stacktap.run("watch", "-f", "json", "--on", "call:__libc_start_main", "--", "true")
    assert [names(event)[-1] for event in events_of(result)] == ["__libc_start_main"]

    result = stacktap.run("watch", "-f", "json", "--on", f"call:{throws}:sell", "--on", "throw",
                          "--", DEBIAN_PYTHON, RUN, throws, "library.sell(-1)", input="\n",
                          status=128 + signal.SIGABRT)
    assert [event["event"] for event in events_of(result)] == ["call", "throw"]


def test_probes_are_in_the_target_alone_and_go_with_stacktap(stacktap, target, throws):
    process, bystander = (target(DEBIAN_PYTHON, RUN, throws, "library.sell(1)") for _ in range(2))
    watch = start_watch(stacktap, process, "--on", "call:sell")
    latecomer = target(DEBIAN_PYTHON, RUN, throws, "pass")
    assert [is_probed(each.pid, throws) for each in (process, bystander, latecomer)] == [
        True, False, False]
    watch.kill()
    wait_until(lambda: not is_probed(process.pid, throws), "the probe is gone")
    process.finish(0, "\n")


@pytest.mark.parametrize("event, status, words", [
    ("crsh", 2, "did you mean crash?"),
    ("signal:SEGF", 2, "did you mean signal:SEGV?"),
    ("signal:99", 2, "99"),
    ("stall", 2, "stall needs a value"),
    ("stall:1ms", 2, "20ms or more"),
    ("throw:int", 2, "takes no value"),
    ("call:libz:", 2, "names no function"),
    ("call:check(int)", 2, "has parameters"),
    ("call:shop::chekc", 1, "did you mean shop::check"),
    ("call:libc:getppdi", 1, "did you mean getppid"),
    ("call:libc:strlen", 1, "chosen at run time"),
])
def test_refusals(stacktap, target, throws, event, status, words):
    process = target(DEBIAN_PYTHON, RUN, throws, "pass")
    assert words in stacktap.refuses("watch", "-p", process.pid, "--on", event, status=status)


def test_a_function_that_a_command_never_loads(stacktap):
    result = stacktap.run("watch", "--on", "call:getppdi", "--", "true", status=125)
    assert "has no function 'getppdi'; did you mean getppid" in result.stderr.splitlines()[-1]
