"""Past a limit there is a marker, the totals hold, and memory and time stay bounded."""
import re
import signal

import pytest

from harness.caps import capped
from harness.processes import cpu_seconds, read_until, wait_for_cpu, wait_until
from harness.steal import Steal
from harness.tools import DEBIAN_PYTHON, PROGRAMS, ROOT

FLOODS = PROGRAMS / "hostile/floods.py"
TOO_MANY = "[truncated: too many stacks]"


def wait_for_full_tables(recording):
    """No amount of CPU time is sure to fill them: stacks are cheaper when stacktap falls behind."""
    read_until(recording.stderr.fileno(), f"under {TOO_MANY}; raise --max-table-bytes\n".encode())


def test_every_marker_is_documented():
    markers = re.findall(r'"(\[.*\])"', (ROOT / "src/base/cause.h").read_text())
    page = (ROOT / "docs/limits.md").read_text()
    assert TOO_MANY in markers
    assert [marker for marker in markers if f"`{marker}`" not in page] == []


@pytest.mark.quick("stacks-cpu-1M")
@pytest.mark.parametrize("what, mode, size", [
    ("stacks", "cpu", "1M"), ("stacks", "wall", "1M"), ("code", "cpu", "512K"),
    ("threads", "cpu", "512K"), ("names", "cpu", "512K")])
def test_a_flood_fills_only_its_own_share(stacktap, target, spinner, what, mode, size):
    """The healthy process begins its work only after the flood has filled the tables."""
    flood = target(DEBIAN_PYTHON, FLOODS, what)
    spinner.send_signal(signal.SIGSTOP)
    recording = stacktap.start_recording("-p", f"{flood.pid},{spinner.pid}", "--mode", mode,
                                         "--max-table-bytes", size, under=capped())
    before, steal = cpu_seconds(flood.pid), Steal()
    if mode == "wall":  # What piles up is stored at once, and charged for up to 3 s later.
        recording.send_signal(signal.SIGSTOP)
        wait_for_cpu(flood.pid, 1)
        recording.send_signal(signal.SIGCONT)
    wait_for_full_tables(recording)
    wait_for_cpu(flood.pid, 3.5 if mode == "wall" else 0.4)
    flood.send_signal(signal.SIGSTOP)
    used = cpu_seconds(flood.pid) - before
    spinner.send_signal(signal.SIGCONT)
    wait_for_cpu(spinner.pid, 0.2)
    recording.terminate()
    profile = stacktap.finish_recording(recording)

    assert profile.stderr.count(f"{TOO_MANY}; raise --max-table-bytes") == 1  # in the summary
    running = profile.labelled(state="running") if mode == "wall" else profile
    own = running.labelled(pid=flood.pid)
    assert own.having(TOO_MANY).label_values("thread") == {"[others]"}
    assert own.total(mode) / 1e9 == steal.approx(used, rel=0.25)
    running.labelled(pid=spinner.pid).assert_share(0.98, lambda sample: sample.has("inner"))


@pytest.mark.slow
def test_full_tables_keep_the_total(stacktap, target):
    """Each of so many processes stays within its share, so together they fill the reserve too."""
    floods = [target(DEBIAN_PYTHON, "-IS", FLOODS, "stacks") for _ in range(8)]
    recording = stacktap.start_recording("-p", ",".join(str(flood.pid) for flood in floods),
                                         "--max-table-bytes", "512K", under=capped())
    wait_for_full_tables(recording)
    wait_for_cpu(floods[0].pid, 0.15)
    recording.terminate()
    profile = stacktap.finish_recording(recording)
    assert len(profile.samples) < 500
    assert profile.having(TOO_MANY).total() > profile.total() / 2
    assert f"{profile.total()} samples" in profile.stderr


@pytest.mark.slow
def test_code_is_sent_again_after_a_flood_has_pushed_it_out(stacktap, target):
    """`top` starts its tables afresh, so only the store of code stays full."""
    flood = target(DEBIAN_PYTHON, FLOODS, "code")
    top = stacktap.start("top", "-p", flood.pid, "-r", 199, "--interval", "100ms", "--rows", 400,
                         "--window", "100ms", "--frames", "python", "--max-table-bytes", "256K",
                         under=capped())

    def next_table():
        return read_until(top.stdout.fileno(), b"\n\n").decode()

    names = set()
    while len(names) < 200:  # Their code takes six times the limit.
        names.update(re.findall(r"made_\d+", next_table()))

    # The oldest code is the first to go, and it is in every stack. Samples that wait in the ring
    # meanwhile lose it, so only a table from a time when `top` kept up has it in all of them.
    wait_until(lambda: re.search(r"% +100.0% .* python +<module> ", next_table()),
               "every stack of a table has <module>")
    top.terminate()
    top.finish()
