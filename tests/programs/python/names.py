"""Be busy in functions with odd names and paths: each argument is a name:path pair, in hex."""
import binascii
import sys
import types

from common import burn

FIELDS = ("argcount kwonlyargcount nlocals stacksize flags code consts names varnames filename "
          "name firstlineno lnotab").split()


class Text(str):
    """Its characters lie outside the object."""


def template():
    burn(0.03)


def renamed(code, **changes):
    if hasattr(code, "co_qualname"):
        changes["co_qualname"] = changes["co_name"]
    if hasattr(code, "replace"):
        return code.replace(**changes)
    fields = ["co_" + field for field in FIELDS if hasattr(code, "co_" + field)]
    return types.CodeType(*[changes.get(field, getattr(code, field)) for field in fields])


def decode(word):
    raw = binascii.unhexlify(word)
    return raw if str is bytes else raw.decode("utf-8", "surrogateescape")


def run(name, path):
    types.FunctionType(renamed(template.__code__, co_name=name, co_filename=path), globals())()


burn(0.1)
for argument in sys.argv[1:]:
    run(*map(decode, argument.split(":")))
run("subclassed", Text("subclassed.py"))
