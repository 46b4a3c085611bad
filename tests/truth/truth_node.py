"""JavaScript frames, against V8's own stack trace at the same call"""
import json
import subprocess
from itertools import takewhile

from fault_handler import WITNESSED
from harness.nodes import NODE_VERSIONS, STRESSES, node_with, typescript_command
from harness.stacktap import Stacktap
from harness.watching import start_watch
from tally import Tally

# For each program, in a whole run and in a short one.
STACKS = (1500, 150)
KINDS_OF_CALL = (WITNESSED / "kinds_of_call.js",)
WITNESS_CALLS = ("testify", "kill")  # a stack that is marked can lack the first


def frames_of(event):
    """Return the frames outside the witness, outermost first; None stands for an unknown one."""
    frames = [frame for frame in event["frames"]
              if frame["kind"] == "javascript" or frame["name"] == "[unknown]"]
    return [(frame["name"], frame["file"], frame.get("line"), frame.get("column"))
            if frame["kind"] == "javascript" else None
            for frame in takewhile(lambda frame: frame["name"] not in WITNESS_CALLS, frames)]


def judge(tally, event, sites):
    # Built-in functions have no script, and are native frames for stacktap.
    theirs = [site for site in reversed(sites) if site[2]]
    ours = frames_of(event)
    markers = [frame["name"] for frame in event["frames"] if frame["kind"] == "marker"]
    known = [frame for frame in ours if frame]
    left = iter(theirs)

    def agrees(frame, site):
        return (frame[:2] == (site[0] or "(anonymous)", site[1] or "<anonymous>")
                and (not frame[2] or list(frame[2:]) == site[2:]))

    if not all(any(agrees(frame, site) for site in left) for frame in known) or (
            not markers and len(known) != len(theirs)):
        first = next((pair for pair in zip(known, theirs) if not agrees(*pair)), (known, theirs))
        tally.add_wrong(f"{first[0]}\n  against {first[1]}")
    elif markers:
        tally.marked[markers[0]] += 1
    elif not all(frame[2] for frame in known):
        tally.marked["a frame has no line"] += 1
    else:
        tally.equal += 1


def hear(spawn, directory, tally, command, total):
    """The program writes into a pipe, so it runs ahead of the events, but not by much."""
    process = spawn(*command, stderr=subprocess.DEVNULL)
    assert process.stdout.readline() == "ready\n"
    watch = start_watch(Stacktap(spawn, directory), process, "--on", "signal:USR2", "--max-rate",
                        10_000, "--frames", "all", "-f", "json")
    try:
        print(file=process.stdin, flush=True)
        for _, line in zip(range(total), process.stdout):
            judge(tally, json.loads(watch.stdout.readline()), json.loads(line))
    finally:
        process.end()
        watch.end()


def compare(spawn, directory, settings):
    total = STACKS[settings.short]
    for version in NODE_VERSIONS:
        programs = {"every kind of call": ((), 20_000, KINDS_OF_CALL)}
        programs["compacted"] = (STRESSES["compacted"], 3000, KINDS_OF_CALL)
        if not settings.short:
            programs["tsc"] = ((), 700, typescript_command())
            programs |= {name: (flags, 3000, KINDS_OF_CALL) for name, flags in STRESSES.items()}
        for name, (flags, period, program) in programs.items():
            tally = Tally(f"Node {version}, {name}")
            if settings.wants(tally.program):
                command = node_with(version, *flags, WITNESSED / "call_sites.js", settings.seed,
                                    period, *program)
                hear(spawn, directory, tally, command, total)
                yield tally
