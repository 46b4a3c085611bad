"""One thread blocks in each kind of system call. expected.json says what each is waiting on."""
import ctypes
import fcntl
import json
import os
import select
import socket
import subprocess
import threading
import time

libc = ctypes.CDLL(None)
IS_ARM64 = os.uname().machine == "aarch64"
SYS_FUTEX, FUTEX_WAIT = 98 if IS_ARM64 else 202, 0
POLL, EPOLL_WAIT = ("ppoll", "epoll_pwait") if IS_ARM64 else ("poll", "epoll_wait")
expected = {}


def block(name, function, call, what=None, **timeout):
    threading.Thread(name=name, target=function, daemon=True).start()
    expected[name] = {"name": call, **({"object": what} if what else {}), **timeout}


def opened(fd):
    return f"fd {fd} {os.readlink(f'/proc/self/fd/{fd}')}"


def futex_wait(timeout):
    libc.syscall(SYS_FUTEX, ctypes.byref(word), FUTEX_WAIT, 0, timeout)


word = ctypes.c_int()
address = hex(ctypes.addressof(word))
block("futex", lambda: futex_wait(None), "futex", address, has_timeout=False)
block("timed futex", lambda: futex_wait((ctypes.c_long * 2)(900, 500000000)), "futex", address,
      has_timeout=True, timeout_seconds=900.5)
block("sleep", lambda: time.sleep(900), "clock_nanosleep", has_timeout=True)

pipe = os.pipe()[0]
block("pipe", lambda: os.read(pipe, 1), "read", opened(pipe))
block("select", lambda: select.select([pipe], [], []), "pselect6", opened(pipe), has_timeout=False)
poller = select.poll()
poller.register(pipe)
block("poll", lambda: poller.poll(900000), POLL, opened(pipe), has_timeout=True,
      timeout_seconds=900)
epoll = select.epoll()
block("epoll", epoll.poll, EPOLL_WAIT, opened(epoll.fileno()), has_timeout=False)

server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
accepted = server.accept()
near, far = ("%s:%d" % end.getsockname() for end in (client, server))
block("accept", server.accept, "accept4", f"fd {server.fileno()} tcp {far} (listening)")
block("tcp", lambda: client.recv(1), "recvfrom", f"fd {client.fileno()} tcp {near} -> {far}")
local = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
local.bind("mailbox")
block("unix", lambda: local.recv(1), "recvfrom",
      f"fd {local.fileno()} unix socket:[{os.fstat(local.fileno()).st_ino}] mailbox")

holder, waiter = open("lock\x1b[31m", "w"), open("lock\x1b[31m")
fcntl.flock(holder, fcntl.LOCK_EX)
block("flock", lambda: fcntl.flock(waiter, fcntl.LOCK_EX), "flock", opened(waiter.fileno()),
      has_timeout=False)
os.mkfifo("fifo")
block("open", lambda: open("fifo"), "openat", "fifo")
child = subprocess.Popen(["sleep", "900"])
block("child", child.wait, "wait4", f"child {child.pid}", has_timeout=False)

with open("expected.json", "w") as output:
    json.dump(expected, output)
print("ready", flush=True)
os.read(0, 1)
