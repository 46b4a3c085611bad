"""The cost of one sample of deep.py as its depth, idle threads, Python and the rate vary

One thing varies at a time. With STACKTAP_BENCH_ALL set, every combination is run, which takes
about half an hour a round.
"""
import itertools
import os

from deep_costs import Setting, compare, everything, figures

CHOICES = {"version": ("3.8", "3.12", "3.14", "3.15"), "depth": (10, 50, 500),
           "idle": (0, 100, 1000), "rate": (99, 999)}


def settings():
    if os.environ.get("STACKTAP_BENCH_ALL"):
        return [Setting(*values) for values in itertools.product(*CHOICES.values())]
    varied = [Setting(**{name: value}) for name, values in CHOICES.items() for value in values]
    return [setting for setting in varied if setting != Setting()]


def measure(spawn, directory):
    for setting in settings():
        yield from figures(compare(everything(setting), spawn, directory, setting), setting)
