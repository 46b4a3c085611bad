"""Take the name of one of the kernel's hash algorithms, and keep the kernel busy in it.

usage: kernel_hash.py ALGORITHM
"""
import _socket
import os
import sys
import time

with open("/proc/self/comm", "w") as name:
    name.write(sys.argv[1])
algorithm = _socket.socket(_socket.AF_ALG, _socket.SOCK_SEQPACKET)
algorithm.bind(("hash", sys.argv[1]))
operation, _ = algorithm._accept()
end = time.process_time() + 0.6
while time.process_time() < end:
    os.write(operation, bytes(1 << 16))
