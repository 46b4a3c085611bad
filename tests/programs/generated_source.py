"""Spins in code whose text only this process's memory has: KIND SECONDS."""
import linecache
import os
import signal
import sys
import time

PATH = "/nowhere/job.py"
TEXT = """\
def spin(end):
    write(1, b"ready\\n")
    while process_time() < end: sum(range(3000))
"""
write = os.write
process_time = getattr(time, "process_time", None) or time.clock
kind, seconds = sys.argv[1], float(sys.argv[2])
signal.signal(signal.SIGUSR1, lambda *_: None)


def run(name, compiled=TEXT):
    exec(compile(compiled, name, "exec"), globals())
    globals()["spin"](process_time() + seconds)


def register(name, text, modified=None):
    linecache.cache[name] = (len(text), modified, text.splitlines(True), name)
    return name


if kind == "registered":
    run(register("<generated>", TEXT))
elif kind == "doctest":
    import doctest
    examples = ">>> 1\n1\n>>> " + "... ".join(TEXT.splitlines(True)) + ">>> spin(end)\n"
    doctest.run_docstring_examples(examples, dict(globals(), end=process_time() + seconds))
elif kind == "path":
    run(register(PATH, TEXT))
elif kind == "old copy":
    run(register(PATH, TEXT, 1.0))
elif kind == "new copy":
    run(register(PATH, TEXT, time.time() + 1))
elif kind == "other text":
    run(register(PATH, "\n" + TEXT))
elif kind == "replaced":
    run(register(PATH, TEXT))
    edited = TEXT.replace("3000", "4000")
    run(register(PATH, edited), edited)
elif kind == "rubbish":
    linecache.cache[PATH] = (1, None, [TEXT, 7, None], "")
    run(PATH)
