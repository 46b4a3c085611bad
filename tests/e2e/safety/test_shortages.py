"""When descriptors, rights or room for events run short, the result is right or says why not."""
import errno
import os
import shutil
import signal

import pytest

from harness.caps import capped
from harness.processes import wait_for_cpu
from harness.tools import DEBIAN_PYTHON, PROGRAMS, interpreter

LOST = "[truncated: mappings lost]"

# Calls the run() of one library after another, each until another thread stops it.
MANY_LIBRARIES = """
import ctypes, sys, threading
libraries = [ctypes.CDLL(path) for path in sys.argv[2:]]
print("ready", flush=True)
while True:
    for library in libraries[::int(sys.argv[1])]:
        stop = ctypes.c_int()
        threading.Timer(0.002, setattr, (stop, "value", 1)).start()
        library.run(ctypes.byref(stop))
"""

FLOOD = """
import mmap, sys
with open(sys.executable) as file:
    for _ in range(20000):
        mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ | mmap.PROT_EXEC).close()
"""


@pytest.fixture
def plugin(compiled):
    return lambda name: compiled("naming/plugin.c", "-shared", "-fPIC", f"-DNAME={name}")


@pytest.mark.slow
@pytest.mark.parametrize("owner", [0, 54321])
@pytest.mark.parametrize("stride", [100, 1], ids=["few in use", "all in use"])
def test_more_libraries_than_descriptors(stacktap, target, plugin, tmp_path, stride, owner):
    contents = plugin("in_0000").read_bytes()
    paths = [tmp_path / f"{number:04}.so" for number in range(500)]
    for path in paths:
        path.write_bytes(contents.replace(b"in_0000", f"in_{path.stem}".encode()))
        os.chown(path, owner, owner)
    process = target(DEBIAN_PYTHON, "-c", MANY_LIBRARIES, stride, *paths)
    profile = stacktap.record_while_running([process.pid], "-p", process.pid, cpu=1.0,
                                            under=("prlimit", "--nofile=256"))
    # The timers' threads end all the time, and then have no user stack.
    profile.where(lambda sample: not sample.has("[truncated: exit]")).assert_share(
        0.99, lambda sample: "[truncated" not in " ".join(sample.names()))
    in_libraries = profile.where(lambda sample: any(
        frame.mapping.startswith(str(tmp_path)) for frame in sample.frames))
    in_libraries.assert_share(0.98, lambda sample: sample.has(
        "<module>", lambda frame: frame.mapping.endswith(f"/{frame.name[3:]}.so")))
    assert "warning" not in profile.stderr


@pytest.mark.slow
def test_a_deleted_library_without_the_right_to_open_it(stacktap, compiled, target, plugin,
                                                        tmp_path):
    library = shutil.copy(plugin("first"), tmp_path / "gone.so")
    host = target(compiled("naming/host.c"))
    print(library, file=host.stdin, flush=True)
    host.read_line()
    library.unlink()
    under = ("setpriv", "--bounding-set=-sys_admin,-checkpoint_restore")
    assert "[truncated: file unreadable]" in (
        result := stacktap.run("dump", host.pid, under=under)).stdout
    assert result.stderr.count("gone.so (") == 1 and "CAP_CHECKPOINT_RESTORE" in result.stderr


@pytest.mark.quick("1")
@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOSYS])
def test_a_sandbox_that_refuses_openat2(stacktap, compiled, spinner, code):
    under = (compiled("refusing.c"), code)
    result = stacktap.run("dump", spinner.pid, under=under)
    assert "in inner" in result.stdout
    assert result.stderr.count("warning: the system call openat2 is refused") == 1
    [line] = [line for line in stacktap.run("doctor", under=under).stdout.splitlines()
              if "openat2 is refused" in line]
    assert line.startswith("warn")


def on_one_cpu(*command):
    return ("taskset", "-c", min(os.sched_getaffinity(0)), *command)


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.parametrize("last", ["other", "first"], ids=["swapped", "swapped and back"])
def test_lost_mappings_lend_no_names(stacktap, compiled, spawn, target, plugin, last):
    """An unrelated process fills the buffer while stacktap is stopped."""
    host = target(*on_one_cpu(compiled("naming/host.c")))
    steady = target(compiled("naming/inlined.c"))
    steady.send_signal(signal.SIGSTOP)

    def run(name, seconds):
        print(plugin(name), file=host.stdin, flush=True)
        address = host.read_line()
        wait_for_cpu(host.pid, seconds)
        return address

    for name in ("first", "other"):
        plugin(name)
    addresses = {run("first", 0)}
    host.send_signal(signal.SIGSTOP)
    recording = stacktap.start_recording("-p", f"{host.pid},{steady.pid}", "-r", 499)
    recording.send_signal(signal.SIGSTOP)
    spawn(*on_one_cpu(DEBIAN_PYTHON, "-c", FLOOD)).finish()
    host.send_signal(signal.SIGUSR1)
    host.send_signal(signal.SIGCONT)
    steady.send_signal(signal.SIGCONT)
    addresses.add(run("other", 0.3))
    wait_for_cpu(steady.pid, 0.1)
    steady.send_signal(signal.SIGSTOP)
    if last == "first":
        host.send_signal(signal.SIGUSR1)
        addresses.add(run("first", 0))
    host.send_signal(signal.SIGSTOP)
    recording.send_signal(signal.SIGCONT)
    recording.terminate()
    profile = stacktap.finish_recording(recording)

    assert len(addresses) == 1
    profile.labelled(pid=host.pid).assert_share(0.9, lambda sample: sample.has(LOST), at_least=50)
    assert profile.having("first").total() <= profile.labelled(pid=host.pid).total() / 10
    profile.labelled(pid=steady.pid).assert_share(
        0.95, lambda sample: sample.has("main") and not sample.names("marker"), at_least=20)


@pytest.mark.slow
@pytest.mark.alone
def test_names_are_back_after_lost_mappings(stacktap, compiled, spawn, target, plugin):
    host = target(*on_one_cpu(compiled("naming/host.c")))
    library = plugin("first")
    recording = stacktap.start_recording("-p", host.pid)
    recording.send_signal(signal.SIGSTOP)
    spawn(*on_one_cpu(DEBIAN_PYTHON, "-c", FLOOD)).finish()
    print(library, file=host.stdin, flush=True)
    host.read_line()
    recording.send_signal(signal.SIGCONT)
    wait_for_cpu(host.pid, 2)
    recording.terminate()
    assert stacktap.finish_recording(recording).having("main", "run", "first").total() >= 300


@pytest.mark.full
@pytest.mark.unsanitized
def test_too_little_memory_for_dwarf_is_called_that(stacktap, target):
    """Among these limits are some at which unpacking fails, and some at which libdw does."""
    process = target(interpreter("3.12"), PROGRAMS / "spin.py")
    said = "".join(stacktap.start("dump", "--frames", "all", process.pid, under=capped(megabytes))
                   .communicate()[1] for megabytes in range(20, 64, 2))
    assert "out of memory; some frames may lack" in said
    assert "libdw" not in said and "damaged" not in said, said
