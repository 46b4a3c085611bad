"""Hangs while the interpreter ends, after it has dropped its modules and its daemon threads."""
import os
import sys
import threading
import time


def poll(started, sleep=time.sleep):
    started.set()
    sleep(1000)


class Lingering:
    def __del__(self, write=os.write, sleep=time.sleep):
        write(1, b"ready\n")
        sleep(1000)


for number in range(2):
    started = threading.Event()
    thread = threading.Thread(target=poll, args=[started], daemon=True,
                              name=f"a poller with a long name {number}")
    thread.start()
    started.wait()
    # A thread that wants the GIL once the interpreter is ending is stopped.
    while sys._current_frames()[thread.ident].f_lineno != poll.__code__.co_firstlineno + 2:
        time.sleep(0.01)
sys.lingering = Lingering()
