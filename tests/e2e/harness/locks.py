"""The scenes of tests/programs/locks, and whom a dump must say that their threads wait for."""
import json

from harness.tools import PROGRAMS

SCENES = PROGRAMS / "locks/scenes.py"
MUTEXES = "locks/mutexes.c"
UNKNOWN = ("lock", None)


def ring(name, count=2, kind="lock"):
    return {f"{name}-{i}": (kind, f"{name}-{(i + 1) % count}") for i in range(count)}


# By scene, the kind of each wait and the name of the awaited thread. Other threads have no wait.
DEADLOCKED = {
    "bank": {"debit": ("lock", "audit"), "audit": ("lock", "debit")},
    "rings": {**ring("three", 3), **ring("rlock"), **ring("pure"), **ring("condition")},
    "itself": {"itself": ("lock", "itself")},
    "joins": {**ring("join", kind="thread"), "joiner": ("thread", "joined"),
              "joined": ("lock", "joiner"), "patient": ("thread", "sleeper")},
    "log_handler": ring("log"),
    "module_lock": ring("plugin"),
    "import_lock": ring("finder"),
}
NOT_DEADLOCKED = {
    "timeouts": {"impatient": ("lock", "stubborn"), "stubborn": ("lock", "impatient")},
    "idle": {},
    "unknown": dict.fromkeys(("bare", "processes", "after-block"), UNKNOWN),
    "stale_claims": dict.fromkeys(
        ("release_inside", "release_second", "release_in_callee", "release_in_running_callee",
         "release_in_generator", "release_in_manager"), UNKNOWN),
    "stolen": dict.fromkeys(("stolen-0", "stolen-1"), UNKNOWN),
    "given_up": {"waited": ("lock", "waited-owner"), "notified": ("lock", "notified-owner"),
                 "notified-claim": ("lock", "notified-owner"), "unseen": UNKNOWN},
    "ended": {"orphan": UNKNOWN},
}
GLIBC_WAITS = {
    **ring("normal"), **ring("typed"), **ring("inherits"), **ring("robust"), **ring("shared"),
    **ring("join", kind="thread"), "itself": ("lock", "itself"), "impatient": ("lock", "main"),
    "orphan": UNKNOWN, "reader": ("lock", "main"), "writer": ("lock", "main"),
}
MUSL_WAITS = {name: wait for name, wait in GLIBC_WAITS.items() if name not in ("reader", "writer")}
MUSL_WAITS.update(dict.fromkeys(("normal-0", "normal-1", "shared-1", "itself"), UNKNOWN))


def merged(scenes):
    return {name: wait for waits in scenes.values() for name, wait in waits.items()}


def cycles_in(waits):
    """Return the cycles, each as a set of names."""
    cycles = set()
    for start in waits:
        path = [start]
        while (owner := waits.get(path[-1], UNKNOWN)[1]) and owner not in path:
            path.append(owner)
        if owner == start:
            cycles.add(frozenset(path))
    return cycles


class Findings:
    """The waits and deadlocks in the JSON of a dump of one process, by the names of threads."""

    def __init__(self, text):
        document = json.loads(text)
        [process] = document["processes"]
        self.threads = {thread["name"]: thread for thread in process["threads"]}
        names = {thread["tid"]: thread["name"] for thread in process["threads"]}
        self.waits = {}
        for thread in process["threads"]:
            if wait := thread.get("waits_for"):
                assert wait.get("pid") == (process["pid"] if "tid" in wait else None)
                owner = names[wait["tid"]] if "tid" in wait else None
                self.waits[thread["name"]] = (wait["kind"], owner)
        self.deadlocks = {frozenset(names[tid] for tid in cycle)
                          for cycle in document.get("deadlocks", [])}


def findings(stacktap, *arguments, **options):
    return Findings(stacktap.run("dump", "-f", "json", *arguments, **options).stdout)
