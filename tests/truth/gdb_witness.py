"""Taking the stack of one stopped thread twice: by gdb, and by stacktap.

A signal that the program ignores stops a thread in gdb, which unwinds it. When gdb lets it go on,
the kernel delivers that signal before the thread runs another instruction, and `watch` takes the
stack in BPF, as a timer's sample would. At some stops, `dump` also reads every thread from outside.
"""
import ctypes
import json
import os
import re
import select
import signal
import subprocess
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

from harness import pprof
from harness.processes import TIMEOUT, exact_cpu_seconds, wait_until
from harness.stacktap import Stacktap
from harness.watching import start_watch
from native_stacks import Place, Testimony

SIGNAL = signal.SIGWINCH
MEAN_RUN_SECONDS = 0.001
MAX_STEPS = 40
EXECUTABLE_TYPE = 2
libc = ctypes.CDLL(None)


def thread_states(pid):
    """Yield each thread's id, its state, and whether it blocks the signal."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            status = (task / "status").read_text()
        except OSError:
            continue
        blocked = int(re.search(r"SigBlk:\t(\w+)", status)[1], 16)
        yield int(task.name), re.search(r"State:\t(\w)", status)[1], blocked >> SIGNAL - 1 & 1


@cache
def is_relocated(path):
    if not path.startswith("/"):
        return True
    with open(path, "rb") as file:
        return file.read(18)[16] != EXECUTABLE_TYPE


def places_of(pid, addresses):
    """Return where each address lies, in its file's own terms."""
    ranges, bases = [], {}
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, permissions, _, _, _, *path = line.split(maxsplit=5)
        start, end = (int(number, 16) for number in span.split("-"))
        if path:
            bases.setdefault(path[0], start)
        if "x" in permissions:
            ranges.append((start, end, path[0] if path else ""))

    def place(address):
        path = next((path for start, end, path in ranges if start <= address < end), None)
        if not path:
            return Place(path, address)
        return Place(path, address - bases[path] * is_relocated(path))
    return {address: place(address) for address in addresses}


class Witness:
    """gdb, attached to a process that stays stopped between the calls."""

    def __init__(self, spawn, directory, process, random):
        self._pid = process.pid
        self._random = random
        self._stacktap = Stacktap(spawn, directory)
        self._directory = directory
        self._process = process
        self._by_signal = []
        self._by_dump = []
        answers, theirs = os.pipe()
        with open(directory / "gdb.log", "w") as log:
            self._gdb = spawn(
                "gdb", "--nx", "--batch", "-iex", "set auto-load off", "-iex",
                "set debuginfod enabled off", "-p", self._pid, "-x",
                Path(__file__).with_name("in_gdb.py"), pass_fds=[theirs], stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | {"ANSWER_FD": str(theirs), "WITNESS_SIGNAL": SIGNAL.name})
        os.close(theirs)
        self._answers = open(answers)
        self.ask("threads")

    def start_watching(self):
        self._watch = start_watch(self._stacktap, self._process, "--on", f"signal:{SIGNAL.name}",
                                  "--frames", "native", "--max-rate", 100000,
                                  "-o", self._directory / "signals.pb.gz")

    def _send(self, *request):
        print(json.dumps(request), file=self._gdb.stdin, flush=True)

    def _has_answer(self, timeout):
        return select.select([self._answers], [], [], timeout)[0]

    def _receive(self):
        line = self._answers.readline() if self._has_answer(TIMEOUT) else ""
        assert line, f"gdb gave no answer:\n{(self._directory / 'gdb.log').read_text()[-600:]}"
        return json.loads(line)

    def ask(self, *request):
        self._send(*request)
        return self._receive()

    def _signal_a_thread(self):
        """Give the id of the thread, a running one if there is one."""
        states = [entry for entry in thread_states(self._pid) if not entry[2]]
        running = [entry for entry in states if entry[1] == "R"]
        tid = self._random.choice(running or states)[0] if states else None
        return tid if tid and libc.tgkill(self._pid, tid, SIGNAL) == 0 else None

    def run_on(self):
        """Stop a thread after some more CPU time."""
        goal = exact_cpu_seconds(self._pid) + self._random.uniform(0, 2 * MEAN_RUN_SECONDS)
        deadline = time.monotonic() + TIMEOUT
        self._send("signal")
        tid = None
        while not self._has_answer(0.01 if tid else MEAN_RUN_SECONDS / 2):
            assert time.monotonic() < deadline, "the program has stopped working"
            is_due = not Path(f"/proc/{self._pid}/task/{tid}").exists()
            if is_due and exact_cpu_seconds(self._pid) >= goal:
                tid = self._signal_a_thread()
        stacks = self._receive()
        assert stacks, "the program ended too soon"
        self._by_signal += stacks

    def step_on(self):
        """Stop the only thread after some more instructions."""
        self._by_signal += self.ask("step", self._random.randint(1, MAX_STEPS))

    def dump(self, stacks):
        """Have stacktap dump the stopped process, of which `stacks` are the true ones."""
        path = self._directory / "dump.pb.gz"
        self._stacktap.run("dump", "--frames", "native", "-o", path, self._pid)
        self._by_dump.append((stacks, pprof.read(path)))

    @property
    def latest(self):
        return self._by_signal[-1:]

    def _end(self):
        """The last signal is delivered before the one that stops the process."""
        self.ask("command", "detach")
        os.kill(self._pid, signal.SIGSTOP)
        wait_until(lambda: all(state == "T" for _, state, _ in thread_states(self._pid)),
                   "the program has stopped")
        self._watch.terminate()
        self._watch.finish()
        self._process.end()
        self._gdb.finish()
        self._answers.close()

    def finish(self):
        """End the program, and return a Testimony."""
        stacks = self._by_signal + [stack for stacks, _ in self._by_dump for stack in stacks]
        addresses = sorted({address for _, frames in stacks for address in frames})
        places = places_of(self._pid, addresses)
        names = dict(zip(places.values(), self.ask("name", *addresses)))
        symbol_files = defaultdict(list)
        for owner, path in self.ask("files"):
            symbol_files[os.path.realpath(owner)].append(path)
        self._end()

        pairs = [(self._by_signal, pprof.read(self._directory / "signals.pb.gz")), *self._by_dump]
        return Testimony([([(tid, [places[address] for address in frames]) for tid, frames in ours],
                           profile) for ours, profile in pairs], names, symbol_files)
