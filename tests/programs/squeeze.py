"""Be in squeeze > zlib's deflate for a small part of the time, for ever. Many can share a guest."""
import os
import time
import zlib


def squeeze(data):
    zlib.compress(data)


DATA = os.urandom(50000)
while True:
    start = time.thread_time()
    squeeze(DATA)
    time.sleep(20 * (time.thread_time() - start))
