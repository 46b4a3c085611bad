"""Two threads go through known phases, and then print when each began and ended. Python 3 only."""
import json
import sys
import threading
import time

from common import burn, say

log = []


def first():
    burn(0.15)


def nap():
    time.sleep(0.3)


def second():
    burn(0.15)


def wait_for_main():
    is_over.wait()


def timed(*phases):
    for phase in phases:
        start = time.time_ns()
        phase()
        log.append((phase.__name__, start, time.time_ns()))


is_over = threading.Event()
thread = threading.Thread(target=timed, args=[wait_for_main], name='by "stander"\x1b[2J 🐍')
thread.start()
say("ready")
sys.stdin.readline()
timed(first, nap, second, first)
say(json.dumps(log))
sys.stdin.readline()
is_over.set()
