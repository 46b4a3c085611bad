"""The main thread is in a deadlock, and faulthandler catches the signal that ends it."""
import faulthandler
import os
import sys
import threading

mine, yours = threading.Lock(), threading.Lock()
barrier = threading.Barrier(2)


def cross():
    with yours:
        barrier.wait()
        os.write(1, b"ready\n")
        with mine:
            pass


faulthandler.enable(open(os.devnull, "w"))
with mine:
    threading.Thread(target=cross, name="other").start()
    barrier.wait()
    if sys.argv[1:] == ["timeout"]:
        yours.acquire(timeout=1e6)
    elif sys.argv[1:] == ["read"]:
        os.read(0, 1)
    with yours:
        pass
