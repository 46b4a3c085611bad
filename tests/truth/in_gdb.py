"""The part of gdb_witness.py that runs inside gdb, which is attached to the program.

Each line of standard input is a request, and gets a line of JSON on the descriptor ANSWER_FD: a
list of stacks, or null once the program has ended. A stack is its thread's id and its frames,
innermost first. A frame is an address inside the instruction that it is executing.
"""
import json
import os
import sys
from functools import cache

import gdb

SIGNAL = os.environ["WITNESS_SIGNAL"]
WORD_BYTES = 8
LONGEST_CALL_BYTES = 8
MAX_FRAMES = 4096
# These change to another stack, which Go's DWARF does not say. Their frame pointer leads back.
GO_SWITCHES = ("runtime.systemstack", "runtime.nanotime1", "runtime.asmcgocall", "time.now")


def run(command):
    return gdb.execute(command, to_string=True)


def symbol_at(address):
    answer = run(f"info symbol {address}")
    name = answer.partition(" in section ")[0].partition(" + ")[0]
    return None if answer.startswith("No symbol") else name


def word_at(address):
    return int.from_bytes(gdb.selected_inferior().read_memory(address, WORD_BYTES), "little")


@cache
def go_function_at(address):
    return (symbol_at(address) or "").removesuffix(".abi0")


def register(frame, name):
    return int(frame.read_register(name))


def callers_by_frame_pointers(frame):
    """Follow the chain from the first record that does not belong to a callee of `frame`."""
    callees = []
    while callee := frame.newer():
        if callee.type() != gdb.SIGTRAMP_FRAME:
            callees.append(range(register(callee, "rsp"), register(frame, "rsp")))
        frame = callee
    record, callers = register(frame, "rbp"), []
    while record and len(callers) < MAX_FRAMES:
        if not any(record in extent for extent in callees):
            callers.append(word_at(record + WORD_BYTES) - 1)
        record = word_at(record)
    return callers


def backtrace():
    """Inlined calls are no frames, and neither are the tail calls that gdb infers from DWARF."""
    frame, addresses, is_exact = gdb.newest_frame(), [], True
    while frame and len(addresses) < MAX_FRAMES:
        kind = frame.type()
        if kind not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            is_signal = kind == gdb.SIGTRAMP_FRAME
            addresses.append(max(frame.pc() - (not is_exact and not is_signal), 0))
            if not is_exact and go_function_at(addresses[-1]) in GO_SWITCHES:
                addresses += callers_by_frame_pointers(frame)
                break
            # Go's preemption looks like a call, but returns to the instruction that was next.
            is_exact = is_signal or go_function_at(addresses[-1]) == "runtime.asyncPreempt"
        try:
            frame = frame.older()
        except gdb.error:
            break
    return [gdb.selected_thread().ptid[1], addresses]


def next_signal():
    run("continue")
    return [backtrace()] if gdb.selected_thread() else None


def all_threads():
    stopped, stacks = gdb.selected_thread(), []
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        stacks.append(backtrace())
    stopped.switch()
    return stacks


class Stepper:
    """Knows the callers from the calls that were executed, where gdb could not unwind."""

    def __init__(self):
        self.calls = []  # the slot of each return address, and its value

    @staticmethod
    def position():
        frame = gdb.newest_frame()
        return frame.pc(), register(frame, "rsp")

    def step(self, count):
        pc, sp = self.position()
        for _ in range(count):
            run("stepi")
            pc_before, sp_before = pc, sp
            pc, sp = self.position()
            while self.calls and self.calls[-1][0] < sp:
                self.calls.pop()
            if sp == sp_before - WORD_BYTES:
                top = word_at(sp)
                if 0 < top - pc_before <= LONGEST_CALL_BYTES and top != pc:
                    self.calls.append((sp, top))
        # The signal is delivered where the thread is now, as the next step begins.
        run(f"queue-signal {SIGNAL}")
        callers = [address - 1 for _, address in reversed(self.calls)]
        return [[gdb.selected_thread().ptid[1], [pc, *callers]]]


def functions_at(address):
    """Return the symbol that holds an address, or None, and the calls that are inlined there."""
    inlined = []
    try:
        block = gdb.block_for_pc(address)
    except RuntimeError:
        block = None
    while block:
        if block.function:
            inlined.append(block.function.name)
        block = block.superblock
    return symbol_at(address), inlined[:-1]


def serve():
    for command in ("set backtrace past-main on", "set backtrace past-entry on",
                    "set print demangle off", "set print frame-arguments none",
                    "set print frame-info location", "set suppress-cli-notifications on",
                    "handle all nostop noprint pass", f"handle {SIGNAL} stop pass"):
        run(command)
    requests = {
        "signal": next_signal,
        "threads": all_threads,
        "step": Stepper().step,
        "name": lambda *addresses: [functions_at(address) for address in addresses],
        "files": lambda: [(file.owner.filename if file.owner else file.filename, file.filename)
                          for file in gdb.objfiles()],
        "command": run,
    }
    with open(int(os.environ["ANSWER_FD"]), "w", buffering=1) as answers:
        for line in sys.stdin:
            request, *arguments = json.loads(line)
            print(json.dumps(requests[request](*arguments)), file=answers)


serve()
