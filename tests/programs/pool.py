"""Keep two workers of a process pool busy in work(), and print their ids. Needs Python 3.

usage: pool.py fork|spawn|forkserver
"""
import multiprocessing
import os
import sys

from common import burn


def work(barrier):
    barrier.wait()  # Or one worker could take both tasks.
    burn(0.2)
    return os.getpid()


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with context.Manager() as manager, context.Pool(2) as pool:
        for pid in pool.map(work, [manager.Barrier(2)] * 2, chunksize=1):
            print(pid)
