"""faulthandler as a witness: its traceback and stacktap's stack, both on the same signal.

The programs are in tests/programs/witnessed. They write the tracebacks into a pipe that is read
only as fast as the events are, so they cannot run so far ahead that events are lost.
"""
import contextlib
import json
import os
import signal
from collections import Counter

from harness.stacktap import Stacktap
from harness.tools import PROGRAMS
from harness.watching import start_watch
from tally import Tally
from tracebacks import (ANY_FLAW, PYTHON_FLAW, describe, flaw_of, publishes_early, reconcile,
                        tracebacks, why_void)

WITNESSED = PROGRAMS / "witnessed"
SIGNAL = "RTMIN+5"
MOST_CRASHES = 200


def watch_signal(spawn, directory, process, frames="all"):
    # The ring grows with the stack bytes, and one of CPython's tests has 2.4 MB of line table.
    return start_watch(Stacktap(spawn, directory), process, "--on", f"signal:{SIGNAL}",
                       "--max-rate", 10_000, "--max-stack-bytes", "2M", "--max-depth", 32768,
                       "--frames", frames, "-f", "json")


class Hearing:
    """Compares the stacks of one program on one interpreter, over any number of its runs.

    With `is_in_order`, a function of an event, the native frames are judged too.
    """

    def __init__(self, spawn, directory, program, python, is_in_order=None):
        self._spawn = spawn
        self._directory = directory
        self._python = python
        self._is_in_order = is_in_order
        self._flaws = ANY_FLAW if is_in_order else PYTHON_FLAW
        needs_natives = is_in_order or publishes_early(python)
        self._frames = "all" if needs_natives else "python"
        self._void = Counter()
        self._crashes = 0
        self.tally = Tally(program)

    def run(self, arguments, total, **variables):
        """Run the program until it ends, or the tally has `total` stacks."""
        with contextlib.closing(self._observe(arguments, variables)) as pairs:
            for event, traceback in pairs:
                self._judge(event, traceback)
                if self.tally.compared >= total:
                    return

    def run_endless(self, arguments, total, **variables):
        while self.tally.compared < total:
            assert self._crashes < MOST_CRASHES
            self.run(arguments, total, **variables)

    def finish(self):
        self.tally.remarks += [f"not compared, {count}: {reason}"
                               for reason, count in self._void.most_common()]
        if self._crashes:
            self.tally.remarks.append(f"the program crashed {self._crashes} times")
        return self.tally

    def _observe(self, arguments, variables):
        reading, writing = os.pipe()
        errors = self._directory / "errors"
        environment = os.environ | variables | {
            "WITNESS_FD": str(writing), "PYTHONHASHSEED": "0", "TMPDIR": str(self._directory),
            "PYTHONPYCACHEPREFIX": str(self._directory / "bytecode")}
        with open(errors, "w") as log:
            process = self._spawn(self._python, *arguments, env=environment, pass_fds=[writing],
                                  stderr=log)
        os.close(writing)
        with open(reading, encoding="ascii") as stream:
            assert process.stdout.readline() == "ready\n", errors.read_text()
            watch = watch_signal(self._spawn, self._directory, process, self._frames)
            try:
                print(file=process.stdin, flush=True)
                for traceback in tracebacks(stream):
                    event = json.loads(watch.stdout.readline())
                    if traceback is not None:
                        yield event, traceback
                    elif flaw := flaw_of(event, self._flaws):
                        # What crashes faulthandler must not lower the count of marked stacks.
                        self.tally.marked[flaw] += 1
                self._check_ending(process.wait(), errors)
            finally:
                process.end()
                watch.end()

    def _check_ending(self, status, errors):
        """faulthandler crashes on some half-built frames, and so do tests of another version."""
        if status in (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT):
            self._crashes += 1
        else:
            assert status == 0, f"status {status}\n{errors.read_text()}"

    def _judge(self, event, traceback):
        """A marked stack may lack frames, but those that it has must be right."""
        flaw = flaw_of(event, self._flaws)
        faults = reconcile(self._python, event, traceback, not flaw)
        void = why_void(self._python, event, traceback)
        is_misplaced = self._is_in_order and not flaw and not self._is_in_order(event)
        if is_misplaced or (faults is None and not void):
            self.tally.add_wrong(describe(event, traceback))
        elif flaw:
            self.tally.marked[flaw] += 1
        elif void and faults != set():
            self._void[void] += 1
        else:
            self.tally.equal += 1
            if faults:
                self.tally.witness_faults["; ".join(sorted(faults))] += 1
