"""Helpers for the tests of the wall, off-CPU and GIL modes."""
import re
from pathlib import Path

from harness.processes import wait_until
from harness.tools import PROGRAMS

LATENCY = PROGRAMS / "latency"


def seconds(profile, sample_type=None):
    return profile.total(sample_type) / 1e9


def tell(process, line=""):
    print(line, file=process.stdin, flush=True)


def thread_states(pid):
    return [path.read_text().rpartition(")")[2].split()[0]
            for path in Path(f"/proc/{pid}/task").glob("*/stat")]


def scheduled(pid):
    """Once a process is asleep, return each thread's seconds on a CPU and in the queue for one."""
    wait_until(lambda: set(thread_states(pid)) == {"S"}, f"process {pid} is asleep")
    return {int(task.name): [int(ns) / 1e9 for ns in (task / "schedstat").read_text().split()[:2]]
            for task in Path(f"/proc/{pid}/task").iterdir()}


def stop(stacktap, recording):
    recording.terminate()
    return stacktap.finish_recording(recording)


def report_of(stacktap, profile, directory):
    """Return the text report of the stored profile, as a dict from heading to lines."""
    path = directory / "stored.pb.gz"
    path.write_bytes(profile.stored)
    blocks = stacktap.run("convert", path, "-o", "-").stdout.split("\n\n")
    return {block.splitlines()[0]: block.splitlines()[1:] for block in blocks}


def rows_under(report, heading):
    """Return the rows with figures, of the one table whose heading begins so."""
    [rows] = [rows for title, rows in report.items() if title.startswith(heading)]
    return [row for row in rows[1:] if "%" in row]


def line_of(program, text):
    """Return "DIRECTORY/FILE:LINE", as reports spell it, for the one line that holds `text`."""
    [line] = [number for number, source in enumerate(program.read_text().splitlines(), 1)
              if text in source]
    return f"{program.parent.name}/{program.name}:{line}"


def times_in(row):
    return [float(number) / (1000 if unit == "ms" else 1)
            for number, unit in re.findall(r"([\d.]+) (m?s)\b", row)]
