"""Runs modules of CPython's test suite: suite.py FOLDER MODULE...

The folder is that of one version. Another interpreter runs whatever it can load of it, with its own
test.support. Whether the tests pass does not matter. A module starts no further test once it has
had its CPU time.
"""
import contextlib
import faulthandler
import os
import sys
import time
import unittest

import test
import witness

MODULE_SECONDS = 2
HANG_SECONDS = 600


class Result(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.end = time.thread_time() + MODULE_SECONDS

    def stopTest(self, test):
        super().stopTest(test)
        if time.thread_time() > self.end:
            self.stop()


def main():
    test.__path__.append(sys.argv[1])
    witness.begin()
    for name in sys.argv[2:]:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        with contextlib.suppress(Exception):
            unittest.defaultTestLoader.loadTestsFromName(f"test.{name}").run(Result())
    os._exit(0)  # As the interpreter ends, it takes the handler away.


# A test that uses multiprocessing imports this file in its child.
if __name__ == "__main__":
    main()
