"""Prints the name and first line of each code object in a file, as JSON; null without source."""
import json
import os
import re
import sys
import types


def walk(code):
    yield code.co_name, code.co_firstlineno
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from walk(constant)


path = sys.argv[1]
if frozen := re.fullmatch("<frozen (.*)>", path):
    path = os.path.join(os.path.dirname(os.__file__), frozen[1].replace(".", "/") + ".py")
if os.path.exists(path):
    with open(path, "rb") as source:
        print(json.dumps(list(walk(compile(source.read(), path, "exec")))))
else:
    print("null")
