"""Print "ready", then be busy in a million different short stacks."""
import random

from common import say

SOURCE = """
def f%d(rest):
    return rest.pop()(rest) if rest else sum(range(2000))
"""

scope = {}
exec("".join(SOURCE % number for number in range(100)), scope)
functions = [scope["f%d" % number] for number in range(100)]
say("ready")
while True:
    functions[0](random.sample(functions, 3))
