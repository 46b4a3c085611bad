"""Be busy in a succession of sub-interpreters, and between them in the main one."""
import _testcapi

from common import burn

GUEST = """
def guest_{0}():
    count = 1000000
    while count:
        count -= 1
guest_{0}()
"""


def host():
    burn(0.04)


for number in range(4):
    _testcapi.run_in_subinterp(GUEST.format(number))
    host()
