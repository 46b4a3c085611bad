"""Wait for other processes. Before it waits, it prints "ready" and a line of JSON with their ids.

usage: peers.py SCENE [ARGUMENT]...
"""
import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

PTRACE_SEIZE = 0x4206


def tell(**ids):
    os.write(1, f"ready\n{json.dumps(ids)}\n".encode())


def sleep():
    time.sleep(3600)


def fork(prepare=lambda: None, then=sleep):
    """Return the child's id once it has prepared."""
    done, say_done = os.pipe()
    pid = os.fork()
    if not pid:
        os.close(done)
        kept = prepare()
        os.close(say_done)
        then()
        os._exit(kept is None)
    os.close(say_done)
    os.read(done, 1)
    os.close(done)
    return pid


def headless(prepare):
    """Start a process, and return once only its second thread is left."""
    pid = fork(lambda: (prepare(), threading.Thread(target=sleep).start()),
               lambda: ctypes.CDLL(None).pthread_exit(None))
    while "State:\tZ" not in Path(f"/proc/{pid}/status").read_text():
        time.sleep(0.01)


def catch(number):
    signal.signal(number, lambda *_: None)


def flood(fd):
    os.write(fd, bytes(1 << 21))


def wrong_pipe(extra=None):
    """The parent reads one pipe while its child fills the other."""
    out, child_out = os.pipe()
    errors, child_errors = os.pipe()
    child = fork(lambda: (os.close(out), os.close(errors)), lambda: flood(child_errors))
    os.close(child_errors)
    if extra == "second writer":
        fork(lambda: os.close(errors))
    if extra == "second thread":
        threading.Thread(target=sleep).start()
    if extra == "headless writer":
        headless(lambda: os.close(errors))
    os.close(child_out)
    if extra == "headless bystander":
        headless(lambda: os.close(errors))
    if extra == "alarm":
        catch(signal.SIGALRM)
    if extra == "other child":
        fork(lambda: os.close(errors))
    if extra in ("other child", "only child"):
        catch(signal.SIGCHLD)
    if extra in ("loop", "handler"):
        catch(signal.SIGHUP)
    tell(child=child)
    if extra in ("poll", "timeout", "loop"):
        poller = select.poll()
        poller.register(out, select.POLLIN)
        poller.poll(3600000 if extra == "timeout" else None)
    elif extra == "select":
        select.select([out], [], [])
    elif extra == "wait":
        os.waitpid(child, 0)
    os.read(out, 1)


def unclosed_end(purpose=None):
    reader, writer = os.pipe()
    if purpose == "handler":
        signal.signal(signal.SIGHUP, lambda *_: os.write(writer, b"!"))
    if purpose == "wakeup":
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
    tell()
    os.read(reader, 1)


def fifo():
    os.mkfifo("fifo")
    child = fork(then=lambda: (os.open("fifo", os.O_RDONLY), sleep()))
    writer = os.open("fifo", os.O_WRONLY)
    tell(child=child)
    flood(writer)


def pipe_and_socket():
    reader, writer = os.pipe()
    pair = socket.socketpair()
    tell()
    select.select([reader, pair[0]], [], [])


def children(how):
    first, second = fork(), fork()
    tell(first=first, second=second)
    if how == "waitid":
        os.waitid(os.P_PID, second, os.WEXITED)
    os.waitpid(-1 if how == "any" else second, 0)


def tracer():
    """As `strace -o '|cat' -p PID`: the only child waits for what the tracer will write."""
    tracee = int(subprocess.check_output("sleep 3600 >&- & echo $!", shell=True))
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, tracee, None, None) == 0
    reader, writer = os.pipe()
    tell(child=fork(lambda: os.close(writer), lambda: os.read(reader, 1)))
    os.wait()


def lock(kind, path, access="write", start=0, length=0):
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    if kind == "flock":
        fcntl.flock(fd, fcntl.LOCK_EX if access == "write" else fcntl.LOCK_SH)
    elif kind == "lockf":
        os.lseek(fd, start, os.SEEK_SET)
        os.lockf(fd, os.F_LOCK, length)
    else:
        fcntl.fcntl(fd, fcntl.F_OFD_SETLKW if kind == "ofd" else fcntl.F_SETLKW, struct.pack(
            "hhqqi4x", fcntl.F_WRLCK if access == "write" else fcntl.F_RDLCK, 0, start, length, 0))
    return fd


def file_lock(kind):
    """Others have the file open, or hold locks that are not in the way."""
    other_kind = "posix" if kind == "flock" else "flock"
    os.mkdir("namesake")
    fork(lambda: lock(kind, "namesake/file"))
    fork(lambda: lock(other_kind, "file"))
    if kind != "flock":
        fork(lambda: (lock(kind, "file", start=0, length=15), lock(kind, "file", start=25)))
    holder = fork(lambda: lock(kind, "file", start=18, length=2))
    tell(holder=holder)
    lock(kind, "file", start=15, length=10)


def readers(kind):
    holders = [fork(lambda: lock(kind, "file", "read")) for _ in range(2)]
    tell(holders=holders)
    lock(kind, "file")


def passed_on():
    """One process takes the lock, as flock(1) does for a script, and another shares it."""
    fd = os.open("file", os.O_RDWR | os.O_CREAT)
    holder = fork()
    taker = fork(lambda: fcntl.flock(fd, fcntl.LOCK_EX))
    os.close(fd)
    tell(holder=holder, taker=taker)
    lock("flock", "file")


def crossed_files():
    go, say_go = os.pipe()
    child = fork(lambda: lock("flock", "first"), lambda: (os.read(go, 1), lock("flock", "second")))
    lock("flock", "second")
    os.write(say_go, b"!")
    tell(child=child)
    lock("flock", "first")


def ping_pong():
    """Each of two processes waits for the other nearly all the time."""
    here, there = os.pipe(), os.pipe()

    def play(reader, writer):
        while True:
            os.write(writer, os.read(reader, 1))
    child = fork(lambda: (os.close(here[0]), os.close(there[1])), lambda: play(there[0], here[1]))
    os.close(here[1])
    os.close(there[0])
    os.write(there[1], b"!")
    tell(child=child)
    play(here[0], there[1])


def family():
    """Print the time before and after the start of a large child, on the monotonic clock."""
    before = time.monotonic()
    child = fork(lambda: b"x" * (64 << 20))
    tell(child=child, before=before, after=time.monotonic())
    sleep()


globals()[sys.argv[1]](*sys.argv[2:])
