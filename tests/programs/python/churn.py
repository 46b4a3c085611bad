"""Compile, run and free thousands of functions, so that code objects take over addresses.

Function N is job_N in job_N.py, and on line 2 + N % 10 it calls witness_K, with K = N % 7.
With "twins" all have one name and file, and only the line tells them apart: it is 2 + K.
With "bulky" (from 3.10) each has a line table of 100 kB, and the program goes on until it is ended.
"""
import sys

from common import cpu_time

TWINS = sys.argv[1:] == ["twins"]
BULKY = sys.argv[1:] == ["bulky"]
WITNESS = "def witness_%d():\n    count = 3000\n    while count:\n        count -= 1\n"

scope = {}
for index in range(7):
    exec(WITNESS % index, scope)

number = 0
while BULKY or cpu_time() < 0.5 or number < 2000:
    number += 1
    name = "job" if TWINS else "job_%d" % number
    gap = "\n" * (number % 7 if TWINS else number % 10)
    source = "def %s():\n%s    witness_%d()\n" % (name, gap, number % 7)
    exec(compile(source, name + ".py", "exec"), scope)
    job = scope.pop(name)
    if BULKY:
        job.__code__ = job.__code__.replace(co_linetable=job.__code__.co_linetable + bytes(100000))
    job()
