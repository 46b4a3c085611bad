"""usage: scenes.py SCENE JOBS LIBRARY SECONDS

Gives jobs of jobs.py to a pool. LIBRARY is loops.c, compiled. A scene begins at a line of input,
and prints the process_time() of the functions that it times. Python 3 only.
"""
import ctypes
import io
import json
import os
import sys
import threading
import time
from pathlib import Path
from wsgiref.handlers import SimpleHandler

import jobs

scene, name, path, seconds = *sys.argv[1:4], float(sys.argv[4])
first_job, second_job = getattr(jobs, name)(path)
times = {}


def first_step():
    first_job()


def second_step():
    second_job()


def repeat(step):
    start = time.process_time()
    while time.process_time() - start < seconds:
        step()
    times[step.__name__] = time.process_time() - start


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def one_caller():
    repeat(first_step)
    repeat(second_step)


def two_at_once():
    for thread in [start(repeat, first_step), start(repeat, second_step)]:
        thread.join()


def two_by_turns():
    def take_turns(step, own, other):
        def turn():
            own.acquire()
            step()
            other.release()
        while True:
            turn()

    first, second = threading.Semaphore(1), threading.Semaphore(0)
    start(take_turns, first_step, first, second)
    start(take_turns, second_step, second, first)
    repeat(rest)


def start_second_caller():
    readable, writable = os.pipe()
    thread = start(ctypes.CDLL(path).stay_in_openmp, writable)
    os.read(readable, 1)
    # Until it sleeps, it shows no native frames.
    while ") S " not in Path(f"/proc/self/task/{thread.native_id}/stat").read_text():
        time.sleep(0.001)


def beside_a_second_caller():
    start_second_caller()
    repeat(first_step)


def beside_busy_python(count=1):
    def bystander():
        while True:
            sorted(str(number) for number in range(1000))

    for _ in range(count):
        start(bystander)
    one_caller()


def among_busy_python():
    beside_busy_python(12)


def beside_busy_native():
    ctypes.CDLL(path).start_own_thread()
    repeat(first_step)


def among_sleepers():
    for _ in range(100):
        start(threading.Event().wait)
    one_caller()


def in_a_polars_callback(function):
    """With two columns the work goes to polars' pool, and the caller only waits."""
    import polars

    def callback(column):
        if column.name == "called":
            function()
        return column
    polars.LazyFrame({"called": [1], "other": [1]}).select(
        polars.all().map_batches(callback, return_dtype=polars.Int64)).collect()


def from_another_pool():
    in_a_polars_callback(lambda: repeat(first_step))


def from_another_pool_beside_a_second_caller():
    start_second_caller()
    from_another_pool()


def application(environ, start_response):
    job, kind = (first_job, "first") if environ["PATH_INFO"] == "/first" else (second_job, "second")
    job()
    start_response("200 OK", [])
    return [kind.encode()]


def serving_requests():
    """The two paths take turns so that they get equal time, whatever their jobs cost."""
    spent = {"/first": 0, "/second": 0}

    def serve_one():
        route = min(spent, key=spent.get)
        environ = {"REQUEST_METHOD": "GET", "PATH_INFO": route, "SERVER_PROTOCOL": "HTTP/1.0"}
        spent[route] -= time.process_time()
        SimpleHandler(io.BytesIO(), io.BytesIO(), sys.stderr, environ).run(application)
        spent[route] += time.process_time()
    repeat(serve_one)


def rest():
    time.sleep(0.02)


def with_rests():
    def work_and_rest():
        first_step()
        rest()
    repeat(work_and_rest)


first_job()
second_job()
print("ready", flush=True)
sys.stdin.readline()
globals()[scene]()
print(json.dumps(times), flush=True)
os._exit(0)
