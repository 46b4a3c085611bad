"""How the programs here hand over what they know of themselves."""
import json
import os
import sys

try:
    from threading import get_ident
except ImportError:
    from thread import get_ident


def hold(expected):
    """Write expected.json, print "ready", and block in read(2) on the standard input."""
    with open("expected.json", "w") as output:
        json.dump({"ident": get_ident(), "expected": expected}, output)
    sys.stdout.write("ready\n")
    sys.stdout.flush()
    os.read(0, 1)
