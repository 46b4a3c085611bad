"""Alternate quickly between two call chains, a1>a2>a3>a4 and b1>b2>b3>b4.

A stack below main that is not a prefix of one of the two chains never existed.

usage: torn.py CPU_SECONDS
"""
import sys

from common import cpu_time


def a4():
    return sum(range(8))


def a3():
    return a4()


def a2():
    return a3()


def a1():
    return a2()


def b4():
    return sum(range(8))


def b3():
    return b4()


def b2():
    return b3()


def b1():
    return b2()


def main(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for _ in range(1000):
            a1()
            b1()


main(float(sys.argv[1]))
