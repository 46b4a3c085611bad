"""A job that hangs: two threads in a deadlock, idle workers, and a main thread that joins.

expected-PID.json gets each thread's stack by its name, as the interpreter reports it.

usage: hung.py WORKERS
"""
import json
import os
import sys
import threading
import time
import traceback

first, second, never = threading.Lock(), threading.Lock(), threading.Lock()
arrived = set()


def block_on(lock):
    arrived.add(threading.current_thread().name) or lock.acquire()


class Account(object):
    def transfer(self, held, wanted, amount=25):
        held.acquire()
        note = {"password": "hunter2", "sizes": [1, 2.5, None]}
        while not wanted.locked():
            time.sleep(0.001)
        block_on(
            wanted)
        return note


def descend(depth):
    return descend(depth - 1) if depth else block_on(never)


def start(name, function, *arguments):
    thread = threading.Thread(name=name, target=function, args=arguments)
    thread.daemon = True
    thread.start()
    return thread


def report(threads):
    while len(arrived) < len(threads):
        time.sleep(0.001)
    frames = sys._current_frames()
    with open("expected-%d.json" % os.getpid(), "w") as output:
        json.dump({thread.name: {
            "text": "".join(traceback.format_stack(frames[thread.ident])),
            "frames": [list(entry)[:3] for entry in traceback.extract_stack(frames[thread.ident])],
        } for thread in threads}, output)
    os.write(1, b"ready\n")


never.acquire()
started = [start("debit", Account().transfer, first, second),
           start("credit", Account().transfer, second, first, 99)]
started += [start("worker-%d" % index, descend, 6) for index in range(int(sys.argv[1]))]
report(started)
started[0].join()
