"""Print "ready" and be busy in `inner`. At SIGUSR1, print how long its CPU was held up so far.

A virtual CPU that its host holds up goes on being charged CPU time, but takes no timer interrupts.
From inside, that is a jump of the CPU clock between two turns of a tight loop.
"""
import os
import signal
import time

from common import say

JUMP_NS = 500_000
held_ns = 0


def inner():
    global held_ns
    say("ready")
    last = time.thread_time_ns()
    while True:
        now = time.thread_time_ns()
        if now - last > JUMP_NS:
            held_ns += now - last
        last = now
        for _ in range(200):
            pass


signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"%d\n" % held_ns))
inner()
