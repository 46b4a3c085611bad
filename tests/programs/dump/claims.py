"""Block under one frame for each path, which claims that path as its source, at line 1.

usage: claims.py USER_ID ROOT PATH...
"""
import os
import sys


def block():
    os.chroot(sys.argv[2])
    os.chdir("/")
    os.setgroups([])
    os.setgid(int(sys.argv[1]))
    os.setuid(int(sys.argv[1]))
    os.write(1, b"ready\n")
    os.read(0, 1)


inner = block
for path in reversed(sys.argv[3:]):
    inner = eval(compile("lambda: inner()", path, "eval"), {"inner": inner})
inner()
