"""Spread CPU time evenly over 10 ** DIGITS distinct stacks, in each of PROCESSES processes.

usage: many_stacks.py CPU_SECONDS DIGITS PROCESSES
"""
import itertools
import os
import sys

from common import cpu_time

SECONDS, DIGITS, PROCESSES = float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
STEP = "def step%d(path):\n    return steps[path[0]](path[1:]) if path else sum(range(9000))\n"

steps = []
for digit in range(10):
    exec(STEP % digit)
    steps.append(globals()["step%d" % digit])

for _ in range(PROCESSES):
    if os.fork() == 0:
        for path in itertools.cycle(itertools.product(range(10), repeat=DIGITS)):
            steps[0](path)
            if cpu_time() > SECONDS:
                os._exit(0)
    os.wait()
