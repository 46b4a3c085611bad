"""The bytecodes as a witness: which methods a line of a Java method calls, according to javap."""
import functools
import re
import subprocess
from collections import defaultdict

from harness.java import jdk_home

QUICK_START = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")
METHOD = re.compile(r"^  (?=\S)", re.MULTILINE)
CALL = re.compile(r"^ +(\d+): invoke.*// \w+ (?:\S*[.:])??\"?([\w$<>]+)\"?:\(", re.MULTILINE)
LINE = re.compile(r"^ +line (\d+): (\d+)$", re.MULTILINE)


@functools.cache
def callees_by_line(version, directory, class_name):
    """Return None for a class that was generated at run time."""
    listing = subprocess.run([jdk_home(version) / "bin/javap", *QUICK_START, "-p", "-c", "-l",
                              "-cp", directory, class_name], capture_output=True, text=True).stdout
    callees = defaultdict(set)
    for method in METHOD.split(listing):
        starts = sorted((int(index), int(line)) for line, index in LINE.findall(method))
        for index, callee in CALL.findall(method):
            _, line = max((row for row in starts if row[0] <= int(index)), default=(0, 0))
            callees[line].add(callee)
    return callees if listing else None


def is_chain_of_calls(version, directory, frames):
    """Tell whether each Java frame's line calls the next, where that is a Java frame too."""
    for caller, callee in zip(frames, frames[1:]):
        if caller["kind"] == callee["kind"] == "java" and caller.get("line") and callee.get("line"):
            callees = callees_by_line(version, directory, caller["name"].rpartition(".")[0])
            method = callee["name"].rpartition(".")[2]
            if callees is not None and method not in callees[caller["line"]]:
                return False
    return True
