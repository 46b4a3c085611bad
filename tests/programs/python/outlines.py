"""usage: outlines.py FILE...

Compiles each file, and prints each of its code objects as tests/tools/source_probe.c reads them.
"""
import binascii
import sys
import warnings


def show(path, code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    print("\t".join([path, code.co_name, str(code.co_firstlineno),
                     binascii.hexlify(table).decode()]))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            show(path, constant)


warnings.simplefilter("ignore")
for name in sys.argv[1:]:
    try:
        with open(name, "rb") as source:
            compiled = compile(source.read(), name, "exec")
    except (SyntaxError, ValueError):
        continue
    show(name, compiled)
