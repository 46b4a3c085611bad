"""A reader that does not read, or a debuginfod that does not answer, cannot hold stacktap."""
import contextlib
import fcntl
import functools
import http.server
import os
import shutil
import signal
import threading

import pytest

from harness import builds
from harness.agent import Agent
from harness.processes import TIMEOUT, insist, read_until, wait_for_cpu, wait_until
from harness.stacktap import is_sampling
from harness.tools import DEBIAN_PYTHON

pytestmark = pytest.mark.slow

BUILD_ID = "5eed" * 10
BREAKPOINT = b"\xcc"
CALLER = """
import ctypes, os
print("ready", ctypes.cast(ctypes.CDLL(None).getppid, ctypes.c_void_p).value, sep="\\n", flush=True)
while True:
    os.getppid()
"""


@pytest.fixture
def full_pipe():
    """The end for writing."""
    ends = os.pipe()
    os.write(ends[1], bytes(fcntl.fcntl(ends[1], fcntl.F_GETPIPE_SZ)))
    yield ends[1]
    for end in ends:
        os.close(end)


def byte_at(pid, address):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 1, address)


@pytest.mark.parametrize("ending, number", [(("-d", "2s"), signal.SIGTERM), ((), signal.SIGINT)])
def test_watch_into_a_pipe_that_nobody_reads(stacktap, target, full_pipe, ending, number):
    process = target(DEBIAN_PYTHON, "-c", CALLER)
    function = int(process.read_line())
    watch = stacktap.start("watch", "-p", process.pid, "--on", "call:libc:getppid", "-f", "json",
                           *ending, stdout=full_pipe)
    wait_until(lambda: byte_at(process.pid, function) == BREAKPOINT, "the probe is there")
    read_until(watch.stderr.fileno(), b"waiting for the output to be read")
    if not ending:
        watch.send_signal(number)
    wait_until(lambda: byte_at(process.pid, function) != BREAKPOINT, "the probe is gone")
    assert watch.poll() is None, "a slow reader still gets everything"
    insist(watch, number)
    assert "cut short" in watch.finish(1).stderr


@pytest.mark.parametrize("command", [("record", "-o", "-"), ("top", "--interval", "100ms")])
def test_a_result_into_a_pipe_that_nobody_reads(stacktap, spinner, full_pipe, command):
    process = stacktap.start(*command, "-p", spinner.pid, "-d", "500ms", stdout=full_pipe)
    read_until(process.stderr.fileno(), b"waiting for the output to be read")
    insist(process, signal.SIGTERM)
    assert "cut short" in process.finish(1).stderr


def test_a_full_standard_error_does_not_cost_the_result(stacktap, spinner, full_pipe, tmp_path):
    """With --verbose there is something to say before the result is written."""
    recording = stacktap.start_record("-v", "-p", spinner.pid, stderr=full_pipe)
    wait_until(lambda: len(os.listdir(f"/proc/{recording.pid}/task")) > 1, "it takes signals")
    insist(recording, signal.SIGTERM)
    assert stacktap.finish_recording(recording).period > 0


class Silent(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.was_asked.set()
        self.server.released.wait()
        with contextlib.suppress(ConnectionError):
            super().do_GET()


@pytest.fixture
def debuginfod(tmp_path):
    """A server that takes requests, and answers them from tmp_path once it is released."""
    with http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(Silent, directory=tmp_path)) as server:
        server.was_asked, server.released = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def silent_debuginfod(debuginfod, tmp_path):
    """The environment that names it."""
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{debuginfod.server_port}", "no_proxy": "*",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}


@pytest.fixture
def stripped(compiled, target, tmp_path):
    full = compiled("naming/inlined.c", "-g", "-rdynamic", f"-Wl,--build-id=0x{BUILD_ID}")
    (tmp_path / "buildid" / BUILD_ID).mkdir(parents=True)
    shutil.copy(full, tmp_path / "buildid" / BUILD_ID / "debuginfo")
    return target(builds.stripped(full, tmp_path))


def test_a_second_signal_writes_the_result_without_debuginfod(stacktap, stripped,
                                                              silent_debuginfod):
    recording = stacktap.start_recording(
        "-p", stripped.pid, env=os.environ | silent_debuginfod | {"DEBUGINFOD_TIMEOUT": "1000"})
    wait_for_cpu(stripped.pid, 0.3)
    recording.send_signal(signal.SIGINT)
    read_until(recording.stderr.fileno(), b"waiting for debuginfod")
    recording.send_signal(signal.SIGINT)
    profile = stacktap.finish_recording(recording)
    profile.assert_share(0.95, lambda sample: sample.has("main"))
    assert "without the debug files" in profile.stderr


def test_a_silent_debuginfod_is_given_up_once(stacktap, stripped, silent_debuginfod):
    result = stacktap.run("dump", "--frames", "all", stripped.pid,
                          env=os.environ | silent_debuginfod | {"DEBUGINFOD_TIMEOUT": "2"})
    assert "main" in result.stdout
    assert result.stderr.count("debuginfod has sent nothing for 2 s") == 1, result.stderr


def test_an_event_waits_for_its_debug_file(stacktap, stripped, spinner, debuginfod,
                                           silent_debuginfod):
    """The second process keeps the watch going."""
    watch = stacktap.start("watch", "-p", f"{stripped.pid},{spinner.pid}", "--on", "crash",
                           env=os.environ | silent_debuginfod)
    read_until(watch.stderr.fileno(), b"Ctrl-C ends it\n")
    wait_for_cpu(stripped.pid, 0.02)
    stripped.send_signal(signal.SIGABRT)
    assert debuginfod.was_asked.wait(TIMEOUT)
    wait_for_cpu(spinner.pid, 0.7)
    debuginfod.released.set()
    read_until(watch.stdout.fileno(), b"inlined.c")


def test_serve_does_not_wait_for_debuginfod(stacktap, stripped, silent_debuginfod):
    agent = Agent(stacktap, "-p", stripped.pid,
                  env=silent_debuginfod | {"DEBUGINFOD_TIMEOUT": "1000"})
    wait_until(lambda: is_sampling(agent.process.pid), "it samples")
    agent.profile().assert_share(0.95, lambda sample: sample.has("main"), at_least=20)
    insist(agent.process, signal.SIGTERM)
    assert "without the debug files" in agent.process.finish().stderr
