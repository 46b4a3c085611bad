"""Write the standard library's line tables, each with the interpreter's own reading of it.

A record is the first line, the table's size and a count; the table; and that many triples of
position, line and column. Modules come from their .pyc files where there are any.
"""
import array
import dis
import marshal
import os
import sys
import warnings

OTHER_FOLDERS = ("site-packages", "dist-packages", "test", "tests", "idle_test", "__pycache__")
PYC_HEADER_BYTES = 16 if sys.version_info >= (3, 7) else 12 if sys.version_info >= (3,) else 8


def compiled(path):
    if sys.version_info >= (3,):
        from importlib.util import cache_from_source
    else:
        def cache_from_source(source):
            return source + "c"
    if os.path.exists(cache_from_source(path)):
        with open(cache_from_source(path), "rb") as cached:
            return marshal.loads(cached.read()[PYC_HEADER_BYTES:])
    with open(path, "rb") as source:
        return compile(source.read(), path, "exec", 0, True)


def modules():
    for folder, subfolders, names in os.walk(os.path.dirname(os.__file__)):
        subfolders[:] = [name for name in subfolders if name not in OTHER_FOLDERS]
        for name in names:
            if name.endswith(".py"):
                yield compiled(os.path.join(folder, name))


def locations(code):
    """Return (position, line, column) for each instruction, flattened, with 0 for unknown."""
    flat = []
    if hasattr(code, "co_positions"):
        for index, (line, _, column, _) in enumerate(code.co_positions()):
            flat += 2 * index, line or 0, column + 1 if line and column is not None else 0
        return flat
    if hasattr(code, "co_lines"):
        ranges = code.co_lines()
    else:
        starts = list(dis.findlinestarts(code)) + [(len(code.co_code), None)]
        ranges = [(start, end, line) for (start, line), (end, _) in zip(starts, starts[1:])]
    for start, end, line in ranges:
        for position in range(start, end, 2 if sys.version_info >= (3,) else 1):
            flat += position, line or 0, 0
    return flat


def write(code, output):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    flat = locations(code)
    output.write(array.array("i", [code.co_firstlineno, len(table), len(flat) // 3]))
    output.write(table)
    output.write(array.array("i", flat))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            write(constant, output)


warnings.simplefilter("ignore")
with os.fdopen(1, "wb") as stream:
    for module in modules():
        write(module, stream)
