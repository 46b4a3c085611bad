"""Shared by the programs here, which run on Python 2.7 too unless they say otherwise.

They run for an amount of CPU time, so that a loaded machine gives as many samples as an idle one.
"""
import sys
import time

cpu_time = getattr(time, "process_time", None) or time.clock
thread_time = getattr(time, "thread_time", float)  # Always 0 before 3.7.

# A virtual CPU that its host holds up is charged CPU time without samples, so no turn of burn()
# counts for more than this.
LONGEST_TURN = 0.03


def burn(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        start = thread_time()
        count = 20000
        while count:
            count -= 1
        end += max(0, thread_time() - start - LONGEST_TURN)


def say(line):
    sys.stdout.write(line + "\n")
    sys.stdout.flush()
