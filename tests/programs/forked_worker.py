"""Fork a worker that shares nearly all of its memory, as a server's does, and print its id.

Both wait in a deep stack of big functions with their own locals, so there is much to read.
"""
import gc
import os

DEPTH = 400


def wait():
    child = os.fork()
    if child:
        print("ready", child, sep="\n", flush=True)
    os.read(0, 1)


scope = {f"level{DEPTH}": wait}
for level in range(DEPTH):
    body = "".join(f"    text = '{level} {line}' * count\n" for line in range(200))
    exec(f"def level{level}(count=700):\n{body}    level{level + 1}()\n", scope)
gc.disable()
scope["level0"]()
