"""Shared by the programs here, which run on Python 2.7 too unless they say otherwise.

They run for an amount of CPU time, so that a loaded machine gives as many samples as an idle one.
"""
import sys
import time

cpu_time = getattr(time, "process_time", None) or time.clock


def burn(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        count = 20000
        while count:
            count -= 1


def say(line):
    sys.stdout.write(line + "\n")
    sys.stdout.flush()
