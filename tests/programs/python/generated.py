"""Runs one function that has a line table of a given size: generated.py BYTES burn|sleep

The function calls a witness near its start, in its middle and at its end. Each witness is named
after the line that calls it.
"""
import sys
import time

from common import burn, say

FILLER = "    x = [" + "x, " * 20 + "0][-1]"


def table_size(source):
    code = compile("def f(x):\n" + source, "", "exec").co_consts[0]
    return len(code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab)


def work(is_last):
    if sys.argv[2] == "burn":
        burn(0.1)
    elif is_last:
        say("ready")
        time.sleep(1000)


count = int(sys.argv[1]) * 100 // table_size("\n".join([FILLER] * 100))
lines = ["def generated(x):"] + [FILLER] * count
for number in 2, count // 2, count:
    lines[number - 1] = "    witness_{0}()".format(number)
    lines.append("def witness_{0}(): work({1})".format(number, number == count))
exec(compile("\n".join(lines), "generated.py", "exec"))
globals()["generated"](0)
