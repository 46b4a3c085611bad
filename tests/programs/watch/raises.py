"""usage: raises.py SCENE...

Prints "ready", plays the scenes after a line of input, and prints as JSON what the interpreter
says of each exception that was raised anew.
"""
import asyncio
import contextlib
import json
import os
import socket
import struct
import sys
import threading
import traceback

TOLD = []


class Refused(LookupError):
    class Inner(ValueError):
        pass


class Wordy(Exception):
    def __str__(self):
        return "made up"


class Rebuilt(Exception):
    def __init__(self, code):
        super().__init__(f"code {code}")


class Mixed(Refused, KeyError):
    pass


def describe(error, callers=()):
    kind = type(error)
    home = "" if kind.__module__ in ("builtins", "__main__") else kind.__module__ + "."
    frames = [*callers, *traceback.walk_tb(error.__traceback__)]
    return {"type": home + kind.__qualname__, "message": str(error),
            "frames": [[frame.f_code.co_name, line] for frame, line in frames]}


def attempt(action, *arguments):
    try:
        action(*arguments)
    except BaseException as error:
        TOLD.append(describe(error, reversed(list(traceback.walk_stack(sys._getframe(1))))))


def fail(error):
    raise error


def unbound():
    """The first instruction fails."""
    return nowhere  # noqa: F821


def messages():
    for error in (ValueError, ValueError(), ValueError("café \U0001f40d"), ValueError(1, "b"),
                  ValueError(None), ValueError(2.5), ValueError(b"x"), ValueError([1, {2: (3,)}]),
                  ValueError(KeyError("inner")), KeyError("k"), KeyError(1, 2), Refused("no"),
                  Refused.Inner("in"), Rebuilt(7), Mixed("m"), OSError("plain"),
                  OSError(2, "gone"), OSError(17, "there", "a", None, "b"), StopIteration(4),
                  ImportError("im", name="n"), SyntaxError("bad"), SystemExit(3),
                  ValueError("x" * 1024)):
        attempt(fail, error)
    attempt(int, "n/a")
    attempt({}.__getitem__, (1, "a"))
    attempt({}.__getitem__, None)
    attempt([].pop)
    attempt(lambda: 1 / 0)
    attempt(lambda: None.absent)
    attempt(unbound)
    attempt(os.stat, "/no/such/file")
    attempt(next, iter(()))
    attempt(b"abc\xff".decode)
    attempt(b"\xe2\x82".decode)
    attempt("a€".encode, "ascii")
    attempt("a€€".encode, "ascii")
    attempt(compile, "1 +", "/some/file.py", "exec")
    attempt(struct.pack, "b", 1000)
    attempt(socket.getaddrinfo, b"no address", 1, 0, 0, 0, socket.AI_NUMERICHOST)
    if sys.version_info >= (3, 11):
        attempt(fail, ExceptionGroup("both", [KeyError(1), OSError()]))  # noqa: F821


def unknowable():
    attempt(fail, Wordy(404, "gone"))
    attempt(fail, ValueError(Wordy()))
    attempt(fail, KeyError(object()))
    attempt(fail, ValueError(list(range(100))))


def bare():
    try:
        fail(ValueError("bare"))
    except ValueError:
        raise


def by_name():
    try:
        fail(ValueError("by name"))
    except ValueError as error:
        raise error


def cleaned_up():
    try:
        fail(ValueError("finally"))
    finally:
        TOLD.sort(key=lambda _: 0)


@contextlib.contextmanager
def manager():
    yield


def managed():
    with threading.Lock(), manager():
        fail(ValueError("with"))


def generate(depth):
    yield from generate(depth - 1) if depth else fail(ValueError("generator"))


async def awaiting(depth):
    await (awaiting(depth - 1) if depth else asyncio.sleep(0))
    fail(ValueError("await"))


async def in_a_task():
    await asyncio.ensure_future(awaiting(3))


def passing():
    for action in bare, by_name, cleaned_up, managed, lambda: list(generate(3)):
        attempt(action)
    attempt(LOOP.run_until_complete, in_a_task())
    attempt(__import__, "no_such_module")


def translate():
    try:
        fail(KeyError("first"))
    except KeyError as error:
        raise ValueError("second").with_traceback(error.__traceback__)


def anew():
    attempt(translate)
    for _ in range(50):
        try:
            import no_such_module  # noqa: F401
        except ImportError:
            pass


async def refused_by(future):
    LOOP.call_soon(future.set_exception, ValueError("handed over"))
    await future


def untraced():
    """Their __traceback__ has been set to None."""
    attempt(fail, ValueError("cleared").with_traceback(None))
    attempt(LOOP.run_until_complete, refused_by(LOOP.create_future()))


def family():
    for kind in KeyError, IndexError, Refused, Mixed, ValueError, Refused.Inner, OSError:
        attempt(fail, kind)
    attempt(json.loads, "[1] 2")


def storm(rounds=20000):
    for number in range(rounds):
        try:
            {}[number] if number % 4 else int("n/a")
        except Exception:
            pass
        try:
            [][number]
        except IndexError:
            pass


def storms():
    threads = [threading.Thread(target=storm, args=(5000,)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def holding(number, *rest, flag=True):
    text, table, shared = f"row {number}", {"a": [1, 2.5], 3: {None}}, (b"x",)
    TOLD.append({name: repr(value) for name, value in locals().items()})
    try:
        raise Refused(lambda: shared)
    except Refused:
        table.clear()
        text = number = None
    return text


def variables():
    for number in range(1000, 1020):
        holding(number, "more")


if __name__ == "__main__":
    LOOP = asyncio.new_event_loop()
    print("ready", flush=True)
    sys.stdin.readline()
    for scene in sys.argv[1:]:
        globals()[scene]()
    print(json.dumps(TOLD), flush=True)
    os._exit(0)
