"""The history of a busy day: 5,760 files, asked about while a process is sampled at 999 Hz

busy_programs.py records real programs, and busy_day.c makes the day of them, once for all rounds.
Each round begins without summaries, as a directory of 0.1 does. The files are in the page cache.
"""
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fleet import fields
from harness import pprof
from harness.agent import Agent, answer
from harness.processes import exact_cpu_seconds
from harness.stacktap import RATE, Stacktap
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP

FILES = 5760
PATIENCE = 600


@functools.cache
def busy_day():
    """Return what keeps the directory, the directory, and its files."""
    keeper = tempfile.TemporaryDirectory()
    stock, day = Path(keeper.name, "stock"), Path(keeper.name, "day")
    subprocess.run(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", sys.executable,
                    "-B", Path(__file__).with_name("busy_programs.py"), stock], check=True)
    day.mkdir()
    subprocess.run([STACKTAP.parent / "busy_day", day, str(FILES), *stock.iterdir()], check=True)
    return keeper, day, sorted(day.iterdir())


def fetch(agent, path):
    connection = agent.ask(f"/history/{path}")
    connection.sock.settimeout(PATIENCE)
    response = answer(connection)
    assert response.status == 200, response.body
    return response.body


def read_all_files(agent):
    while json.loads(fetch(agent, "chart"))["unread_files"]:
        pass


def fetch_together(agent, paths):
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(functools.partial(fetch, agent), paths))


def cost(agent, action):
    """Return the seconds, the agent's CPU seconds, and by how many MB its memory rose."""
    pid = agent.process.pid
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    resident = int(fields(Path(f"/proc/{pid}/status"))["VmRSS"].split()[0])
    cpu, start = agent.metric("process_cpu_seconds_total"), time.monotonic()
    action()
    return (time.monotonic() - start, agent.metric("process_cpu_seconds_total") - cpu,
            (int(fields(Path(f"/proc/{pid}/status"))["VmHWM"].split()[0]) - resident) / 1000)


def shares(stacktap, *arguments):
    """Map each function's self and total to its share in percent."""
    weights, whole = Counter(), 0
    for line in stacktap.start("convert", *arguments, "-f", "folded", "-o", "-").stdout:
        stack, count = line.rsplit(" ", 1)
        frames = stack.split(";")
        whole += int(count)
        for key in (*set(frames), ("self", frames[-1])):
            weights[key] += int(count)
    return Counter({key: 100 * weight / whole for key, weight in weights.items()})


def measure(spawn, directory):
    _, day, files = busy_day()
    for path in set(day.iterdir()) - set(files):
        path.unlink()
    yield "size of the day", sum(path.stat().st_size for path in files) / 2 ** 20, "MiB"
    middle = pprof.read(files[FILES // 2])
    yield "stacks in a file", len({tuple(sample.frames) for sample in middle.samples}), ""

    stacktap = Stacktap(spawn, directory)
    spinner = spawn(DEBIAN_PYTHON, PROGRAMS / "spin.py")
    assert spinner.read_line() == "ready"
    agent = Agent(stacktap, "-p", spinner.pid, "--dir", day, "--keep-size", "10G")
    agent.profile()  # The first profile reads the symbols.
    spun, taken = exact_cpu_seconds(spinner.pid), agent.metric("stacktap_samples_total")

    start = middle.time_nanos // 10 ** 9
    hour, before = f"since=@{start}&until=@{start + 3600}", f"base-since=@{start - 3600}"
    for name, action in {
        "first chart, until its first part": lambda: fetch(agent, "chart"),
        "an hour without summaries": lambda: fetch(agent, f"graph?{hour}"),
        "first chart, until it is whole": lambda: read_all_files(agent),
        "chart (goal: 1 s)": lambda: fetch(agent, "chart"),
        "an hour": lambda: fetch(agent, f"graph?{hour}"),
        "an hour of one process name": lambda: fetch(agent, f"graph?{hour}&where=process=python3"),
        "an hour against another": lambda: fetch(agent, f"graph?{hour}&{before}"),
        "the day": lambda: fetch(agent, "graph"),
        "8 comparisons and 8 charts at once": lambda: fetch_together(
            agent, [f"graph?{hour}&{before}", "chart"] * 8),
    }.items():
        seconds, cpu, megabytes = cost(agent, action)
        yield f"{name}: time", seconds, "s"
        yield f"{name}: CPU time", cpu, "s"
        yield f"{name}: more memory", megabytes, "MB"

    hours = [f"graph?since={path.name}&until=%2B1h" for path in files[::FILES // 24]]
    yield "the slowest of 24 hours (goal: 2 s)", max(
        cost(agent, functools.partial(fetch, agent, path))[0] for path in hours), "s"
    yield "samples meanwhile, against the target's CPU clock", (
        100 * (agent.metric("stacktap_samples_total") - taken) / RATE /
        (exact_cpu_seconds(spinner.pid) - spun)), "%"
    yield "of those, lost", agent.metric("stacktap_incomplete_samples_total", cause="lost"), ""
    (directory / "hour.pb.gz").write_bytes(fetch(agent, f"profile?{hour}"))
    agent.stop()
    spinner.end()
    yield "size of the summaries", sum(path.stat().st_size for path in day.glob(".*")) / 1e6, "MB"

    estimated = shares(stacktap, "hour.pb.gz")
    exact = shares(stacktap, day, f"--since=@{start}", f"--until=@{start + 3600}")
    yield "an hour: the greatest error of any function's share", max(
        abs(estimated[key] - exact[key]) for key in {*exact, *estimated}), "pt"
