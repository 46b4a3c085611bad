"""watch: C++ runtimes that are linked in, and code that cannot be probed."""
import signal
import subprocess
from pathlib import Path

import pytest

from harness.builds import symbols
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON
from harness.watching import RUN, events_of, names, start_watch

HIDDEN = ("-shared", "-fPIC", "-static-libstdc++", "-Wl,--exclude-libs,ALL")
THROWN = [("shop::Refused", "out of stock"), ("shop::Mixed", "second base"),
          ("shop::Own", "a message of its own, on the heap"), ("std::bad_alloc", "std::bad_alloc"),
          ("shop::Tagged", None), ("int", None)]


@pytest.fixture
def watched(stacktap, target):
    def run(library):
        process = target(DEBIAN_PYTHON, RUN, library, "library.throw_all()")
        watch = start_watch(stacktap, process, "--on", "throw", "-f", "json")
        process.finish(0, "\n")
        return watch.finish()
    return run


@pytest.mark.slow
@pytest.mark.parametrize("compiler, flags", [
    ("g++", ()), ("g++", ("-static-libgcc", "-Wl,--gc-sections", "-fuse-ld=lld")),
    pytest.param("clang++", ("-stdlib=libc++",), marks=pytest.mark.full)],
    ids=["libstdc++", "with libgcc", "libc++"])
def test_a_stripped_runtime(watched, compiled, compiler, flags):
    result = watched(compiled("watch/throws.cc", "-s", *HIDDEN, *flags, compiler=compiler))
    events = events_of(result)
    assert [event["type"] for event in events] == [kind for kind, _ in THROWN]
    assert [event.get("message") for event in events][:2] == ["out of stock", "second base"]
    assert all(names(event, "python")[-2:] == ["inner", "<module>"] for event in events)
    assert result.stderr == "stacktap: throw: 6 events\n"


@pytest.mark.slow
def test_a_static_program_and_what_is_no_throw(stacktap, compiled):
    program = compiled("watch/rethrows.cc", "-s", "-static", compiler="g++")
    result = stacktap.run("watch", "--on", "throw", "-f", "json", "--", program,
                          status=128 + signal.SIGABRT)
    assert [event["message"] for event in events_of(result)] == ["thrown", "uncaught"]


@pytest.mark.slow
def test_a_runtime_that_is_not_recognised_is_owned_up_to(watched, compiled, tmp_path):
    named = compiled("watch/throws.cc", *HIDDEN, compiler="g++")
    start = next(address for name, address, _ in symbols(named) if name == "__cxa_throw")
    code = bytearray(named.read_bytes())
    # `add $1` to the count of uncaught exceptions becomes `sub $-1`, which does the same.
    place = code.index(b"\x83\x40\x08\x01", start)
    code[place:place + 4] = b"\x83\x68\x08\xff"
    (tmp_path / "odd.so").write_bytes(code)
    subprocess.run(["strip", tmp_path / "odd.so"], check=True)
    result = watched(tmp_path / "odd.so")
    assert result.stdout == ""
    assert "throw: could not watch odd.so: it has a C++ runtime of its own" in result.stderr


def test_a_function_that_never_came_has_no_count(stacktap):
    result = stacktap.run("watch", "--on", "call:absent", "--", "true", status=125)
    assert "call:absent: could not watch: " in result.stderr and "0 events" not in result.stderr


@pytest.mark.slow
def test_a_process_without_its_first_thread_is_owned_up_to(stacktap, target):
    process = target(DEBIAN_PYTHON, RUN, "", "threading.Thread(target=signal.pause).start(); "
                     "ctypes.CDLL(None).pthread_exit(0)")
    watch = start_watch(stacktap, process, "--on", "call:getsid")
    print(file=process.stdin, flush=True)
    wait_until(lambda: "State:\tZ" in Path(f"/proc/{process.pid}/status").read_text(),
               "the first thread has ended")
    watch.send_signal(signal.SIGINT)
    assert f"could not watch process {process.pid}, once its first" in watch.finish().stderr
