"""The pages that the kernel moves to compact memory.

BPF cannot wait for such a page, so a sample that needs it is cut short, and says so.
"""
from pathlib import Path

MARKERS = {"[truncated: python unreadable]", "[truncated: stack unreadable]"}
# A page is away for one batch of moves, or for as long as the mover is kept from its CPU.
LARGEST_SHARE = 0.05


def pages_taken_up():
    counts = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counts.get("compact_isolated", 0))


class Compaction:
    """Counts from when it is made. While the kernel compacts nothing, no sample is excused."""

    def __init__(self):
        self.before = pages_taken_up()

    def excuse_samples(self, profile):
        cut = profile.where(lambda sample: MARKERS & set(sample.names("marker")))
        if pages_taken_up() > self.before and cut.total() <= LARGEST_SHARE * profile.total():
            for sample in cut.samples:
                sample.met_moving_page = True
