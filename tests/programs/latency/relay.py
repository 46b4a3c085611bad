"""Sleeps in a thread, in a child, and after an exec from a thread. Prints the seconds of each."""
import os
import sys
import threading
import time


def timed_sleep():
    began = time.monotonic()
    time.sleep(0.5)
    print(sys._getframe(1).f_code.co_name, time.monotonic() - began, flush=True)


def in_thread():
    timed_sleep()


def in_child():
    timed_sleep()
    os._exit(0)


def after_exec():
    timed_sleep()


def replace_process():
    os.execv(sys.executable, [sys.executable, __file__, "again"])


if sys.argv[1:]:
    after_exec()
    sys.exit(7)
while time.process_time() < 0.3:
    pass
if not os.fork():
    in_child()
for step in in_thread, os.wait, replace_process:
    thread = threading.Thread(target=step)
    thread.start()
    thread.join()
