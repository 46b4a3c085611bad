"""Asks the running interpreter where its built-in functions are, and prints that as JSON.

The result is {file: {address in the file: [names]}}. It runs on Python 2 and 3.
"""
import ctypes
import json
import os
import sys
import types

WORD = ctypes.sizeof(ctypes.c_void_p)
HEADER = object.__basicsize__
DESCRIPTOR = HEADER + WORD * (2 if sys.version_info[0] == 2 else 3)
MODULES = ("array binascii collections csv datetime decimal functools io itertools json math "
           "operator pickle random re select socket sqlite3 struct threading time unicodedata "
           "weakref zlib")


class Place(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("rest", ctypes.c_size_t * 2)]


def word(address, index=0):
    return ctypes.c_size_t.from_address(address + index * WORD).value


def text(address):
    return ctypes.string_at(address).decode()


def all_types():
    found, waiting = {}, [object]
    while waiting:
        each = waiting.pop()
        found[id(each)] = each
        waiting += [child for child in type.__subclasses__(each) if id(child) not in found]
    return found.values()


def members(owner):
    """Yield the address and the name of each function in a type's own dictionary."""
    for name, value in list(type.__dict__["__dict__"].__get__(owner).items()):
        kind = type(value).__name__
        if kind == "staticmethod" and isinstance(value.__func__, types.BuiltinFunctionType):
            yield word(word(id(value.__func__) + HEADER), 1), name
        elif getattr(value, "__objclass__", None) is not owner or not kind.endswith("descriptor"):
            continue
        elif kind in ("method_descriptor", "classmethod_descriptor"):
            yield word(word(id(value) + DESCRIPTOR), 1), value.__name__
        elif kind == "wrapper_descriptor":
            yield word(id(value) + DESCRIPTOR, 1), name
        elif kind == "getset_descriptor":
            yield word(word(id(value) + DESCRIPTOR), 1), name + ".__get__"
            yield word(word(id(value) + DESCRIPTOR), 2), name + ".__set__"


def functions():
    for owner in all_types():
        for address, name in members(owner):
            yield address, text(word(id(owner) + HEADER, 1)) + "." + name
    for module in list(sys.modules.values()):
        for value in list(getattr(module, "__dict__", {}).values()):
            if not issubclass(type(value), types.BuiltinFunctionType):
                continue
            address = word(word(id(value) + HEADER), 1)
            if isinstance(value.__self__, types.ModuleType) and sys.version_info[0] > 2:
                definition = ctypes.pythonapi.PyModule_GetDef(ctypes.py_object(value.__self__))
                if definition:
                    yield address, text(word(definition + HEADER, 3)) + "." + value.__name__
            elif value.__self__ is None:
                yield address, "." + value.__name__


def main():
    for name in MODULES.split() + sys.argv[1:]:
        __import__(name)
    dir(sys.modules["unicodedata"].ucd_3_2_0)  # Python 2 readies its type on first use.
    if sys.version_info[0] > 2:
        ctypes.pythonapi.PyModule_GetDef.restype = ctypes.c_size_t
    result, place, locate = {}, Place(), ctypes.CDLL(None).dladdr
    for address, name in functions():
        if address and locate(ctypes.c_size_t(address), ctypes.byref(place)):
            is_fixed = ctypes.string_at(place.base + 16, 1) == b"\2"
            names = result.setdefault(os.path.realpath(place.file.decode()), {})
            names.setdefault(address - (0 if is_fixed else place.base), []).append(name)
    json.dump(result, sys.stdout)


main()
