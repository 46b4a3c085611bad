"""Print "ready", then be busy under 1010 frames, in ever new functions with long names."""
import itertools
import sys

from common import burn, say


def descend(depth):
    if depth:
        return descend(depth - 1)
    say("ready")
    for number in itertools.count():
        name = "f%d_%s" % (number, "x" * 200)
        source = "def %s():\n    burn(0.0005)\n%s()" % (name, name)
        exec(compile(source, "%d/%s.py" % (number, "folder/" * 140), "exec"), {"burn": burn})


sys.setrecursionlimit(2000)
descend(1010)
