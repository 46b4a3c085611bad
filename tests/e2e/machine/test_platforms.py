"""What every kernel and architecture must give: a mixed stack, a dump, wall time and a crash."""
import json
import re
import signal

import pytest

from harness import dumps, pprof, watching
from harness.guests import PLAIN_GUESTS
from harness.latency import LATENCY, seconds
from harness.pprof import in_library
from harness.tools import DEBIAN_PYTHON, ROOT

pytestmark = pytest.mark.guests(*PLAIN_GUESTS, ci=("5.10", "arm64"))

# The demo would spend its one second of CPU time on starting.
SHUFFLE = """import ctypes, sys, time
sys.path.insert(0, sys.argv[1])
from mixed_stack import shuffle
def deal(end):
    while time.process_time() < end:
        shuffle((ctypes.c_int * 2)(1, 2))
deal(time.process_time() + 4)"""


@pytest.fixture
def run(guest, tmp_path):
    """Run a shell script in the guest, with stacktap as $0 and Python as $1."""
    def run_script(script, *arguments, status=0):
        console = guest.console()
        result = guest.run("sh", "-c", script, guest.stacktap, DEBIAN_PYTHON, *arguments,
                           cwd=tmp_path)
        assert result.returncode == status, result.stdout + result.stderr
        assert "call trace" not in guest.console().removeprefix(console).lower()
        return result
    return run_script


def test_a_mixed_stack(run, guest, tmp_path):
    run('"$0" record --frames all -o out.pb.gz -- "$1" -Bc "$2" "$3"', SHUFFLE, ROOT / "examples")
    profile = pprof.read(tmp_path / "out.pb.gz").having("deal")

    profile.assert_share(0.99, lambda sample: sample.frames[0].name == "_start" and sample.has(
        "Py_BytesMain", "<module>", "deal") and "[truncated" not in "".join(sample.names()))
    profile.having("get_random_bytes_user").assert_share(0.99, lambda sample: sample.has(
        "deal", "shuffle", in_library("libffi"), in_library("libc.so"), "compare", "coin_toss",
        "syscall", lambda frame: frame.name.endswith("_sys_getrandom")), at_least=50)
    # arm64's copy keeps its return address in a register, where the kernel's walk does not look.
    if guest.machine.arch == "arm64":
        profile.having("get_random_bytes_user").where(
            lambda sample: sample.names()[-1] == "__arch_copy_to_user"
        ).assert_share(1, lambda sample: sample.has("_copy_to_iter"), at_least=1)


def test_a_dump(run, tmp_path):
    result = run("""mkfifo /run/hung; "$1" -B "$2" 1 >/run/hung & read line </run/hung; rm /run/hung
        "$0" dump -f json --locals $!; status=$?; kill $!; exit $status""",
                 dumps.DUMPED / "hung.py")
    [process] = json.loads(result.stdout)["processes"]
    threads = {thread["name"]: thread for thread in process["threads"]}

    told = json.loads((tmp_path / f"expected-{process['pid']}.json").read_text())
    assert set(told) == {"debit", "credit", "worker-0"}
    for name, stack in told.items():
        assert [[frame["file"], frame["line"], frame["name"]] for frame in threads[name]["frames"]
                if frame["kind"] == "python"] == stack["frames"]
        assert not dumps.names(threads[name], "marker")
        assert "do_futex" in dumps.names(threads[name], "kernel")
    assert "{'password': 'hunter2', 'sizes': [1, 2.5, None]}" in result.stdout


def test_wall_time(run, tmp_path):
    """One thread sleeps for 3 s or more with the GIL, for which three others wait."""
    run('"$0" record --mode wall -o out.pb.gz -- "$1" -B "$2" dozes </dev/null', LATENCY / "hog.py")
    profile = pprof.read(tmp_path / "out.pb.gz")

    assert seconds(profile.labelled(state="sleeping").having(
        "hog", "dozes", in_library("libffi"), in_library("libc.so"),
        lambda frame: frame.name.endswith("_sys_clock_nanosleep"))) >= 1.5
    assert seconds(profile.labelled(state="gil").having("starve")) >= 3 * 1.5
    assert seconds(profile.labelled(state="running").having("digest")) > 0
    for tid in profile.label_values("tid"):
        assert seconds(profile.labelled(tid=tid)) <= 1.05 * profile.duration_nanos / 1e9


def test_a_crash(run, guest, compiled):
    library = compiled("watch/faults.c", "-g", "-shared", "-fPIC", "-fno-optimize-sibling-calls",
                       compiler=guest.compiler)
    result = run('"$0" watch --on crash -f json -- "$1" -B "$2" "$3" "$4" </dev/null', watching.RUN,
                 library, "faulthandler.enable(); library.write_to(16)",
                 status=128 + signal.SIGSEGV)
    [event] = watching.events_of(result)

    assert (event["signal"], event["code"], event["address"]) == ("SIGSEGV", "SEGV_MAPERR", "0x10")
    # The interpreter's own traceback has the innermost frame first.
    told = re.findall(r'File "(.*)", line (\d+) in (.*)', result.stderr)[::-1]
    assert len(told) == 4
    assert [(frame["file"], str(frame["line"]), frame["name"]) for frame in event["frames"]
            if frame["kind"] == "python"] == told
    assert watching.names(event)[-2:] == ["write_to", "store"]
    assert event["frames"][-1]["line"] == watching.line_of("watch/faults.c", "*place = 1")
    assert not watching.names(event, "marker")
