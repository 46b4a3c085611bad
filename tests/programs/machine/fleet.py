"""Start Python servers that work a little every second, print "ready", and then start twenty
short-lived programs a second, of which every tenth is Python. Needs Python 3.

With `distinct`, each of those is a new file or new code, and the servers compile new code too.

usage: fleet.py SERVERS same|distinct
"""
import itertools
import os
import shutil
import subprocess
import sys
import time

SERVER = """
import itertools, os, sys, time
WORK = '''def handle_%d(depth):
    if depth:
        return handle_%d(depth - 1)
    end = time.process_time() + %f
    while time.process_time() < end:
        sum(range(1000))
handle_%d(20)'''
seconds, rounds, step = float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
code = None
print(flush=True)
for number in itertools.islice(itertools.count(os.getpid() * step, step), rounds):
    if step or code is None:
        code = compile(WORK % (number, number, seconds, number), "server.py", "exec")
    exec(code, {"time": time})
    time.sleep(rounds > 1)
"""

servers, is_distinct = int(sys.argv[1]), sys.argv[2] == "distinct"


def python(seconds, rounds):
    return [sys.executable, "-S", "-c", SERVER, str(seconds), str(rounds), str(int(is_distinct))]


# Together they keep half a core busy.
running = [subprocess.Popen(python(0.5 / servers, 10**9), stdout=subprocess.PIPE)
           for _ in range(servers)]
for server in running:
    server.stdout.readline()
with open("input", "wb") as data:
    data.truncate(2 << 20)
print("ready", flush=True)

started = time.monotonic()
for number in itertools.count(1):
    program = shutil.which("sha1sum")
    if is_distinct:
        program = shutil.copy(program, f"./program-{number}")
    subprocess.run([program, "input"] if number % 10 else python(0.02, 1),
                   stdout=subprocess.DEVNULL, check=True)
    if is_distinct:
        os.unlink(program)
    time.sleep(max(0, started + number / 20 - time.monotonic()))
