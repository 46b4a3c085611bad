"""Threads that block for ever, and a main thread that naps. It runs on Python 2.7 too.

usage: parked.py THREADS

For each line of input, the main thread naps that many times, and then prints "done".
"""
import os
import select
import sys
import threading
import time

lock = threading.Lock()
arrived = threading.Semaphore(0)


def wait_for_lock():
    arrived.release()
    lock.acquire()


def wait_for_pipe():
    arrived.release()
    os.read(os.pipe()[0], 1)


def nap():
    time.sleep(0.005)
    select.select([], [], [], 0.005)


def say(line):
    print(line)
    sys.stdout.flush()


lock.acquire()
for wait in [wait_for_pipe] + [wait_for_lock] * int(sys.argv[1]):
    thread = threading.Thread(target=wait, name=wait.__name__)
    thread.daemon = True
    thread.start()
    arrived.acquire()
say("ready")
for line in iter(sys.stdin.readline, ""):
    for _ in range(int(line)):
        nap()
    say("done")
