"""Print "ready", be busy in outer > middle > inner, then become COMMAND if there is one.

usage: spin.py [CPU_SECONDS=600 [COMMAND...]]
"""
import os
import sys

from common import burn, say


def inner(seconds):
    say("ready")
    burn(seconds)


def middle(seconds):
    inner(seconds)


def outer(seconds):
    middle(seconds)


outer(float(sys.argv[1]) if len(sys.argv) > 1 else 600)
if len(sys.argv) > 2:
    os.execv(sys.argv[2], sys.argv[2:])
