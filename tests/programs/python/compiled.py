"""Calls through two frames that compiled.c pushes: compiled.py LIBRARY SCENE"""
import _thread
import ctypes
import functools
import hashlib
import sys
import time

from common import burn, say

run_compiled = ctypes.PyDLL(sys.argv[1]).run_compiled
run_compiled.argtypes = [ctypes.py_object, ctypes.c_int, ctypes.py_object]


def compiled(name, line, callee):
    code = compile(f"def {name}(argument): pass", "built.py", "exec").co_consts[0]
    return functools.partial(run_compiled, code, line, callee)


def chain(callee):
    return compiled("outer", 120, compiled("inner", 7, callee))


def interpreted():
    burn(1000)


def calls_python():
    say("ready")
    chain(interpreted)()


def calls_native():
    say("ready")
    chain(functools.partial(hashlib.pbkdf2_hmac, "sha1", b"", b"", 1 << 30))()


def has_no_evaluator():
    """As in a compiled program, the thread has no frames but the compiled ones."""
    _thread.start_new_thread(chain(functools.partial(time.sleep, 1000)), ())
    say("ready")
    time.sleep(1000)


globals()[sys.argv[2]]()
