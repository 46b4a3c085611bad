"""usage: uncaught.py [hooks]

Prints "ready", and after a line of input lets exceptions end threads, tasks and then itself. For
each it prints a line of JSON with what the interpreter says of it.
"""
import _thread
import asyncio
import concurrent.futures
import json
import sys
import threading

from raises import Refused, describe, fail


def linked(error):
    cause = error.__cause__
    context = None if error.__suppress_context__ else error.__context__
    others = [("cause", cause) if cause else ("context", context),
              *(("member", member) for member in getattr(error, "exceptions", ()))]
    for relation, other in others:
        if other:
            yield dict(describe(other), relation=relation)
            yield from linked(other)


def tell(ends, error):
    print(json.dumps(dict(describe(error), ends=ends, causes=list(linked(error)))), flush=True)


def on_unraisable(details):
    if isinstance(details.exc_value, Refused):
        tell("thread", details.exc_value)
        ended.release()


def chained(order):
    try:
        try:
            {}[order]
        except KeyError:
            int("n/a")
    except ValueError as error:
        raise Refused(f"order {order}") from error


def hidden():
    try:
        chained(2)
    except Refused:
        raise OSError(5, "hidden") from None


def grouped():
    members = []
    for action in hidden, lambda: chained(3):
        try:
            action()
        except Exception as error:
            members.append(error)
    raise ExceptionGroup("several", members)  # noqa: F821


class Dying:
    def __del__(self):
        fail(ValueError("ends nothing"))


async def work(order):
    await asyncio.sleep(0)
    chained(order)


async def serve():
    asyncio.ensure_future(work(4))
    await asyncio.gather(work(5), return_exceptions=True)
    asyncio.get_running_loop().create_future().set_exception(KeyError("never raised"))


ended = threading.Semaphore(0)
loop = asyncio.new_event_loop()
if sys.argv[1:]:
    sys.excepthook = lambda kind, error, trace: tell("program", error)
    sys.unraisablehook = on_unraisable
    threading.excepthook = lambda details: details.exc_type is SystemExit or \
        tell("thread", details.exc_value)
    loop.set_exception_handler(lambda _, context: tell("task", context["exception"]))
print("ready", flush=True)
sys.stdin.readline()
for action in [lambda: chained(1), hidden, sys.exit] + [grouped] * (sys.version_info >= (3, 11)):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()
if sys.argv[1:]:
    _thread.start_new_thread(chained, (6,))
    ended.acquire()
Dying()
with concurrent.futures.ThreadPoolExecutor() as pool:
    pool.submit(hidden).exception()
loop.run_until_complete(serve())
chained(7)
