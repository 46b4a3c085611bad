"""The time that a hypervisor takes from running CPUs.

The kernel leaves it out of a thread's CPU time, while the sampling timer and the wall clock go on.
"""
import os
from pathlib import Path

import pytest


def stolen_since_boot():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class Steal:
    """Counts from when it is made, over all CPUs. On a machine of one's own it stays at 0."""

    def __init__(self):
        self.before = stolen_since_boot()

    def seconds(self):
        return stolen_since_boot() - self.before

    def approx(self, expected, rel=0, abs=0):
        """Like pytest.approx for a time in seconds, which may be longer by what was stolen."""
        stolen = self.seconds()
        return pytest.approx(expected + stolen / 2, abs=max(rel * expected, abs) + stolen / 2)
