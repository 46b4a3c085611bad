"""stacktap in arm64 guests: what is particular to arm64, and other folders' tests run there."""
import json
import re

import pytest

from harness import arm64, dumps, locks, pprof, watching
from harness.guests import ARM64_GUESTS
from harness.pprof import in_library, is_whole
from harness.tools import DEBIAN_PYTHON, PROGRAMS, ROOT

pytestmark = pytest.mark.guests("arm64")

# The demo would spend its one second of CPU time on starting, so its clock is made slower.
DEMO = """import ctypes, sys, time
demo = compile(open(sys.argv[1]).read(), sys.argv[1], "exec")
clock, start = time.process_time, time.process_time()
time.process_time = lambda: (clock() - start) / 4
exec(demo)"""

OUTDATED = """import ctypes, sys, time
outdate = ctypes.CDLL(sys.argv[1]).outdate
def work():
    for _ in range(1000):
        pass
end = time.process_time() + 4
while time.process_time() < end:
    outdate()
    for _ in range(20):
        work()"""

# The first thread sleeps for good with the GIL, which the other wants.
HELD = """import ctypes, os, sys, threading, time
def want():
    time.sleep(1)
def hold():
    ctypes.PyDLL(None).pause()
sys.setswitchinterval(1000)
threading.Thread(target=want).start()
os.write(1, b"ready\\n")
hold()"""

# Each function lies on pages of its own, even if they have 64 KiB.
FORKED = """import os
def level8():
    if child := os.fork():
        print(child, flush=True)
    os.read(0, 1)
for n in range(1, 8):
    exec(f"def level{n}():\\n level{n + 1}()\\n" + " n = 0\\n" * 200)
    globals()[f"gap{n}"] = [bytes(1000) for _ in range(100)]
level1()"""


@pytest.fixture
def record(guest, tmp_path):
    def run(*arguments):
        result = guest.run(guest.stacktap, "record", "-o", "out.pb.gz", *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return pprof.read(tmp_path / "out.pb.gz")
    return run


def assert_the_demo_is_whole(record, *python):
    """That is from the interpreter's first instruction to its last."""
    profile = record("--", *python, "-Bc", DEMO, ROOT / "examples/mixed_stack.py").where(
        lambda sample: not {"[truncated: exec]", "[truncated: exit]"} & set(sample.names()))
    print(profile.where(is_whole).total(), "of", profile.total(), "samples are whole")

    profile.assert_share(0.99, is_whole, at_least=200)
    profile.having("get_random_bytes_user").assert_share(0.99, lambda sample: sample.has(
        "main", "shuffle", in_library("libffi"), in_library("libc.so"), "compare", "coin_toss",
        "__arm64_sys_getrandom"), at_least=50)


@pytest.mark.parametrize("version", arm64.CONDA_VERSIONS)
def test_the_demo(record, version):
    assert_the_demo_is_whole(record, arm64.conda_interpreter(version))


@pytest.mark.guests("arm64", "arm64-16k")
def test_the_demo_with_debians_interpreter(record):
    assert_the_demo_is_whole(record, DEBIAN_PYTHON)


def test_objects_behind_tagged_pointers(guest, record, compiled, tmp_path):
    library = compiled("arm64/tagging.c", "-shared", "-fPIC", compiler=guest.compiler)
    python = ("env", f"LD_PRELOAD={library}", "PYTHONMALLOC=malloc", str(DEBIAN_PYTHON))
    assert guest.run(*python, "-c", "print(id([]) >> 56)").stdout == f"{0xb4}\n"
    assert_the_demo_is_whole(record, *python)

    script = """mkfifo /run/tagged; "$@" >/run/tagged & read line </run/tagged; rm /run/tagged
        "$0" dump -f json --locals $!; kill $!"""
    result = guest.run("sh", "-c", script, guest.stacktap, *python, "-B", dumps.DUMPED / "hung.py",
                       1, cwd=tmp_path)
    [process] = json.loads(result.stdout)["processes"]
    told = json.loads((tmp_path / f"expected-{process['pid']}.json").read_text())
    assert {thread["name"]: dumps.names(thread) for thread in process["threads"]
            if thread["name"] != "MainThread"} == \
        {name: [frame[2] for frame in stack["frames"]] for name, stack in told.items()}
    assert "{'password': 'hunter2', 'sizes': [1, 2.5, None]}" in result.stdout


@pytest.mark.parametrize("program", ["mutexes", "debian", "3.9", "3.13", "3.14t"])
def test_deadlocks(guest, compiled, program):
    script = """mkfifo /run/stuck; "$@" >/run/stuck & read line </run/stuck; rm /run/stuck
        until [ "$now" ] && [ "$now" = "$before" ] && ! grep -qv ') S ' /proc/$!/task/*/stat; do
            before=$now; sleep 0.1; now=$(cat /proc/$!/task/*/schedstat); done
        "$0" dump -f json $!; kill -KILL $!"""
    if program == "mutexes":
        command, waits = [compiled(locks.MUTEXES, compiler=guest.compiler)], locks.GLIBC_WAITS
    else:
        python = DEBIAN_PYTHON if program == "debian" else arm64.conda_interpreter(program)
        command = [python, "-B", locks.SCENES, *locks.DEADLOCKED]
        waits = locks.merged(locks.DEADLOCKED)
    found = locks.Findings(guest.run("sh", "-c", script, guest.stacktap, *command).stdout)
    assert found.waits == waits and found.deadlocks == locks.cycles_in(waits)


def test_a_thread_pointer_that_the_kernel_has_not_saved(guest, record, compiled):
    library = compiled("arm64/unsaved.c", "-shared", "-fPIC", compiler=guest.compiler)
    profile = record("--", DEBIAN_PYTHON, "-c", OUTDATED, library)

    profile.where(lambda sample: "[truncated: exit]" not in sample.names()).assert_share(
        0.98, is_whole)
    assert profile.having("<module>", "work").labelled(thread="python3").total() >= 100


def test_a_32_bit_program_is_marked(record, tmp_path):
    arm64.output("clang", "--target=armv7a-linux-gnueabihf", "-nostdlib", "-static",
                 "-fuse-ld=lld", "-o", tmp_path / "narrow", PROGRAMS / "arm64/narrow.s")
    profile = record("--", "sh", "-c", "timeout 3 ./narrow; true").labelled(process="narrow")
    profile.assert_share(0.9, lambda sample: sample.has("[truncated: 32-bit]"), at_least=50)


@pytest.mark.parametrize("name", ["python_build", "python_walker", "python_objects"])
def test_unit_tests(guest, name):
    """They write to /tmp, and the tree may be in there."""
    script = """mkdir -p /run/tree && mount --bind "$0" /run/tree && cp "$1" /run/unit-test &&
        mount -t tmpfs tmp /tmp && cd /run/tree && exec /run/unit-test"""
    result = arm64.run_with_tools(guest, f"LD_LIBRARY_PATH={guest.root}/usr/lib/aarch64-linux-gnu",
                                  "sh", "-c", script, ROOT,
                                  guest.stacktap.parent / f"unit-plain/test_{name}", timeout=1800)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.guests(*ARM64_GUESTS)
def test_a_call_a_throw_and_a_crash(guest, compiled):
    library = compiled("watch/throws.cc", "-g", "-shared", "-fPIC",
                       compiler="aarch64-linux-gnu-g++")
    result = guest.run(guest.stacktap, "watch", "-f", "json", "--on", "crash", "--on", "throw",
                       "--on", f"call:{library}:sell", "--", DEBIAN_PYTHON, "-B", watching.RUN,
                       library, "library.sell(-1)")
    events = watching.events_of(result)
    assert [event["event"] for event in events] == ["call", "throw", "crash"], result.stderr

    # The C++ runtime tells of an exception that nothing has caught.
    assert "instance of '{type}'\n  what():  {message}".format(**events[1]) in result.stderr
    for event in events:
        assert watching.names(event, "python") == ["<module>", "outer", "inner", "<module>"]
        # A guest on a busy host can use up the time that one walk is given.
        assert set(watching.names(event, "marker")) <= {"[truncated: overload]"}
    assert [watching.names(event)[-1] for event in events[:2]] == ["sell", "__cxa_throw"]


@pytest.mark.guests(*ARM64_GUESTS)
def test_pages_that_a_fork_shares_stay_shared(guest):
    """The map that tells which those are has an entry for each of the kernel's own pages."""
    script = """mkfifo /run/forked; "$1" -c "$2" <>/run/forked | { read pid
        until grep -q '^63 ' /proc/$pid/syscall; do sleep 0.1; done
        grep Private_Dirty /proc/$pid/smaps_rollup
        "$0" dump $pid | grep -c 'in level'
        grep Private_Dirty /proc/$pid/smaps_rollup
        echo .. >/run/forked; }; rm /run/forked"""
    before, found, after = guest.run("sh", "-c", script, guest.stacktap, DEBIAN_PYTHON,
                                     FORKED).stdout.splitlines()
    assert int(found) == 8 and int(after.split()[1]) <= int(before.split()[1])


def test_the_modes_gil_and_off_cpu(guest, tmp_path):
    script = """mkfifo /run/held; "$1" -c "$2" >/run/held & read line </run/held; rm /run/held
        for mode in gil off-cpu; do "$0" record --mode $mode -d 3s -o $mode.pb.gz -p $!; done
        kill $!"""
    guest.run("sh", "-c", script, guest.stacktap, DEBIAN_PYTHON, HELD, cwd=tmp_path)
    held, off_cpu = (pprof.read(tmp_path / f"{mode}.pb.gz") for mode in ("gil", "off-cpu"))

    assert held.having("hold", "__arm64_sys_ppoll").total("gil_waited") >= 1e9
    assert off_cpu.having("hold").labelled(state="sleeping").total() >= 1e9
    assert off_cpu.having("want").labelled(state="gil").total() >= 1e9


def test_serve_and_convert(guest, tmp_path):
    """A guest's clock goes on while the host gives it no CPU, so a pull can hold few samples."""
    script = """"$0" -B "$3" 600 >/dev/null &
        until /bin/busybox wget -qO pulled.pb.gz "$1" && "$2" convert -f folded pulled.pb.gz |
            awk '/;inner/ { total += $NF } END { exit total < 20 }'; do sleep 0.2; done; kill $!"""
    result = guest.run(guest.stacktap, "serve", "--listen", 6061, "-r", 99, "--", "sh", "-c",
                       script, DEBIAN_PYTHON, "http://127.0.0.1:6061/debug/pprof/profile?seconds=2",
                       guest.stacktap, PROGRAMS / "spin.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    pprof.read(tmp_path / "pulled.pb.gz").having("inner").assert_share(
        0.98, lambda sample: sample.has("<module>", "outer", "middle", "inner"), at_least=20)


# Each is a file, and the tests of it that depend on the architecture and not on speed.
ON_EACH_KERNEL = {
    "dump/test_dump_states.py": "system_calls or (held and signal)",
    "watch/test_watch_stalls.py": "(blocked_loop and asyncio) or (held_gil and debian)",
}
ON_ONE_KERNEL = {
    "doctor/test_doctor.py": "a_machine_that_works or (the_interpreter and debian)",
    "dump/test_dump_greenlets.py": "debian",
    "dump/test_dump_output.py": "extract_stack or contract or test_locals or test_tasks",
    "dump/test_dump_states.py": "the_gil or disk_wait",
    "record/test_wall.py": "before_the_attach and debian",
    "top/test_top.py": "functions_and_their_callers or plain_tables",
    "watch/test_watch_crashes.py":
        "other_deaths or (ends_the_process and not library) or its_sender or handled_and_fatal",
    "watch/test_watch_deaths.py": "(a_breakpoint and last) or (forbidden and trap)",
}


def assert_pass_inside(guest, directory, file, choice):
    lacking = "2.7 or 3.6 or 3.7 or 3.8 or 3.15 or older_python or debug or uvloop"
    result = arm64.run_tests_inside(guest, directory, file, "-k", f"({choice}) and not ({lacking})")
    assert result.returncode == 0 and re.search(r"\d+ passed", result.stdout), \
        result.stdout + result.stderr


@pytest.mark.guests(*ARM64_GUESTS)
@pytest.mark.parametrize("file", ON_EACH_KERNEL)
def test_with_each_size_of_page(guest, tmp_path, file):
    assert_pass_inside(guest, tmp_path, file, ON_EACH_KERNEL[file])


@pytest.mark.parametrize("file", ON_ONE_KERNEL)
def test_commands_and_interpreters(guest, tmp_path, file):
    assert_pass_inside(guest, tmp_path, file, ON_ONE_KERNEL[file])
