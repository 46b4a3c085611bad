"""Spend CPU time 60/30/10 in three functions, then print the shares and the total.

usage: split.py CPU_SECONDS
"""
import sys

from common import cpu_time


def sixty(n):
    while n:
        n -= 1


def thirty(n):
    while n:
        n -= 1


def ten(n):
    while n:
        n -= 1


def main(seconds):
    spent = {sixty: 0.0, thirty: 0.0, ten: 0.0}
    end = cpu_time() + seconds
    while cpu_time() < end:
        for function, share in ((sixty, 6), (thirty, 3), (ten, 1)):
            start = cpu_time()
            function(share * 50021)
            spent[function] += cpu_time() - start
    for function in (sixty, thirty, ten):
        print("%s %.4f" % (function.__name__, spent[function] / sum(spent.values())))
    print("total %.4f" % cpu_time())


main(float(sys.argv[1]))
