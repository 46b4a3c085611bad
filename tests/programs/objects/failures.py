"""Waits for input in a function whose first variable has an exception of each kind of message."""
import sys
import threading


class Refused(LookupError):
    pass


def hold(errors, method, table):
    print(threading.get_ident(), flush=True)
    sys.stdin.readline()


hold([Refused("no"), ValueError(1, KeyError(b"k")), OSError(17, "there", "a", None, "b"),
      ImportError("im"), SyntaxError("bad", ("/f.py", 1, 2, "x")), KeyError((2.5, None)),
      UnicodeDecodeError("utf-8", b"a\xff", 1, 2, "invalid"), ValueError(OSError(2, "gone")),
      UnicodeEncodeError("ascii", "a\u20ac", 1, 2, "too high"),
      getattr(__builtins__, "ExceptionGroup", ValueError)("all", [KeyError(1)])],
     hold.__get__(sys), {"module": sys, 2 ** 100: {len}})
