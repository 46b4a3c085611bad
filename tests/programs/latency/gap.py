"""Move on to the next step after each line of input, and print the time of day as it begins."""
import ctypes
import os
import time

holding_libc = ctypes.PyDLL(None)
byte = ctypes.create_string_buffer(1)


def wait():
    """Sleep with the GIL, so that every mode counts it."""
    os.write(1, b"%d\n" % time.time_ns())
    holding_libc.read(0, byte, 1)


def before():
    wait()


def during():
    wait()


def computes():
    end = time.process_time() + 0.2
    while time.process_time() < end:
        pass


def after():
    wait()


print("ready", flush=True)
before()
during()
computes()
during()
after()
