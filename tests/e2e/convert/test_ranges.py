"""Reading a range of time from the --dir of serve, and comparing two."""
import ctypes
import os
import re
import shutil
import struct
import subprocess
import time

import pytest

from harness import pprof
from harness.archives import SECOND, name_at, write_interval
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS, ROOT, STACKTAP

AT_1400 = 1769864400  # on 2026-01-31, in Berlin
DAY = "2026-01-31 "
IN_OPEN = 0x20


@pytest.fixture(autouse=True)
def berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "d"


@pytest.fixture
def numbered(folder):
    """Ten minutes from 14:00:05. The stack of each interval is its number."""
    return [write_interval(folder, AT_1400 + 5 + 15 * number, [(f"{number}", 1, {})])
            for number in range(40)]


def between(since, until, prefix="--"):
    return f"{prefix}since", DAY + since, f"{prefix}until", DAY + until


def numbers(stacktap, *flags):
    folded = stacktap.run("convert", "d", "-f", "folded", *flags).stdout
    return sorted(int(line.split()[0]) for line in folded.splitlines())


def converted(stacktap, tmp_path, *flags):
    result = stacktap.run("convert", "d", "-o", "out.pb.gz", *flags)
    return pprof.read(tmp_path / "out.pb.gz"), result.stderr


def test_an_interval_is_in_the_range_that_holds_its_middle(stacktap, numbered):
    assert numbers(stacktap) == list(range(40))
    assert numbers(stacktap, *between("14:05", "14:05")) == [20, 21, 22, 23]
    assert numbers(stacktap, *between("14:05:03", "14:05:03")) == [19]
    assert numbers(stacktap, *between("14:05:04", "14:05:06")) == [19, 20]
    assert numbers(stacktap, *between("14:10:01", "14:10:01")) == [39]
    assert numbers(stacktap, "--since", numbered[7], "--until", numbered[7].name) == [7]
    for second in 0, 5, 12, 12.5, 13, 19:
        cut = f"{DAY}14:05:{second:04.1f}"
        assert numbers(stacktap, "--until", cut) + numbers(stacktap, "--since", cut) == \
            list(range(40))


def test_only_the_files_of_the_range_are_opened(stacktap, folder, numbered):
    for name in "notes.txt", ".cache", numbered[21].name + ".tmp", name_at(0).replace("01", "13"):
        (folder / name).write_text("not a profile")
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(folder), IN_OPEN) > 0
        assert stacktap.run("convert", "d", *between("14:05", "14:06")).stderr == ""
        data, opened = events.read(1 << 16), []
    while data:
        end = 16 + struct.unpack_from("I", data, 12)[0]
        opened.append(data[16:end].rstrip(b"\0").decode())
        data = data[end:]
    assert sorted(filter(None, opened)) == [path.name for path in numbered[20:24]]


@pytest.mark.parametrize("format", ["text", "html", "json", "folded", "speedscope", "trace"])
def test_the_output_says_what_was_read_and_gaps_do_not_count(stacktap, numbered, format):
    for path in numbered[22:26]:
        path.unlink()
    result = stacktap.run("convert", "d", *between("14:05", "14:07"), "-f", format)
    said = result.stdout if format in ("text", "html", "json") else result.stderr
    assert "Range: 4 files (d), 60.00 s long, from 2026-01-31 14:05:05 to 14:07:05 CET, " \
        "less gaps of 60.00 s" in said
    assert format != "text" or "CPU time: 4.00 s in 60.00 s (7% of one CPU)" in said


def test_times_before_now(stacktap, folder):
    for hours in 1, 3, 5:
        write_interval(folder, int(time.time()) - hours * 3600, [(f"{hours}", 1, {})])
    assert numbers(stacktap, "--since", "-120m") == [1]
    assert numbers(stacktap, "--since=4 hours ago", "--until", "-2h") == [3]


def test_damaged_files_are_warnings(stacktap, numbered):
    numbered[1].write_bytes(numbered[1].read_bytes()[:-9])
    numbered[2].write_bytes(b"")
    numbered[3].write_text("main;work 100\n")
    for path in numbered[4:7]:
        path.unlink()
    os.mkfifo(numbered[4])
    numbered[5].mkdir()
    numbered[6].symlink_to("gone")
    result = stacktap.run("convert", "d", *between("14:00", "14:02"))
    assert "CPU time: 2.00 s in 30.00 s" in result.stdout
    assert all(path.name in result.stderr for path in numbered[1:6])
    assert "1 of the files of d went away" in result.stderr
    assert "nothing that can be used" in \
        stacktap.run("convert", "d", *between("14:00:20", "14:00:50"), status=1).stderr


def test_an_empty_range_says_what_there_is(stacktap, tmp_path, numbered):
    for path in numbered[8:24]:
        path.unlink()
    there = "it has recordings from 2026-01-31 14:00:05 to 14:10:05 CET"
    for since, until in ("13:00", "13:30"), ("15:00", "15:30"), ("14:03", "14:04"):
        message = stacktap.refuses("convert", "d", *between(since, until), status=1)
        assert f"d has nothing recorded from {DAY}{since}:00 to {until}:00 CET" in message
        assert there in message
        assert ("a gap until 2026-01-31 14:06:05 CET" in message) == (since == "14:03")
    (tmp_path / "empty").mkdir()
    assert "empty has no file with a name like" in stacktap.refuses("convert", "empty", status=1)


def test_slips_are_refused_with_the_reason(stacktap, numbered):
    for flags, reason in [
            (between("14:10", "14:05"), "is before --since"),
            (("--base-until", "2026-02-31"), "--base-until: '2026-02-31' is not in the calendar"),
            (("--since", "2026-01-31", "14:05"), "put quotes around"),
            (("--since", "10", "minutes", "ago"), "put quotes around")]:
        assert reason in stacktap.refuses("convert", "d", *flags, status=2)
    assert "is one profile" in stacktap.refuses("convert", numbered[0], "--since", "1h", status=1)


def test_other_modes_and_rates_are_not_lost_in_silence(stacktap, folder, tmp_path):
    for number, options in enumerate([{"rate": 10}, {"mode": "wall"}, {"mode": "wall"}, {}]):
        write_interval(folder, AT_1400 + 15 * number, [("work", 2, {})], **options)
    profile, warnings = converted(stacktap, tmp_path)
    assert (profile.total("cpu"), profile.duration_nanos) == (4 * SECOND, 30 * SECOND)
    assert "several rates" in warnings
    assert "from 2026-01-31 14:00:15 to 14:00:45 CET, are left out" in warnings
    profile, warnings = converted(stacktap, tmp_path, *between("14:00:15", "14:00:45"))
    assert (profile.total("wall"), warnings) == (4 * SECOND, "")


def test_a_directory_of_the_first_release_opens_whole(stacktap, folder, tmp_path):
    stored, = (ROOT / "tests/releases/0.1").glob("stacktap-*.pb.gz")
    folder.mkdir()
    shutil.copy(stored, folder)
    profile, warnings = converted(stacktap, tmp_path, "--since", "2026-12-25", "--until", "+1d")
    assert warnings == "" and profile.samples == pprof.read(stored).samples


def test_a_sum_does_not_grow_with_ids_that_come_and_go(stacktap, folder, tmp_path):
    for number in range(60):
        write_interval(folder, AT_1400 + 15 * number, comments=[f"Note {number}"], samples=[
            ("main;work", 1, {"process": "cc", "pid": id, "tid": id, "thread": f"Thread-{id}"})
            for id in range(10 * number + 1, 10 * number + 11)])
    profile, _ = converted(stacktap, tmp_path)
    assert [(sample.labels, sample.values["cpu"]) for sample in profile.samples] == \
        [({"process": "cc"}, 600 * SECOND)]
    assert "Labels left out, since their values came and went: pid, tid, thread" in profile.comments
    assert len(profile.comments) < 10
    assert "In the base: Labels left out" in \
        stacktap.run("convert", "d", "--base-until", DAY + "14:14").stdout

    for flags, count in [(("--until", DAY + "14:02"), 80), (("--group-by", "pid"), 600),
                         (("--where", "pid~[1-9]$"), 540), (("--where", "pid=77"), 1)]:
        profile, warnings = converted(stacktap, tmp_path, *flags)
        assert (len(profile.label_values("pid")), warnings) == (count, "")


@pytest.fixture
def hour_and_ten_minutes(folder):
    """The same load throughout, but from 14:00 `db` works twice as hard and `cron` has come."""
    for minute in range(-60, 10):
        samples = [("main;serve", 30, {"process": "nginx", "container": "web"}),
                   ("main;scan", 6 if minute < 0 else 12, {"process": "postgres",
                                                           "container": "db"})]
        samples += [("main;tidy", 3, {"process": "cron", "container": "jobs"})] * (minute >= 0)
        write_interval(folder, AT_1400 + 60 * minute, samples, length=60,
                       rate=50 if minute < 0 else 100)
    return "convert", "d", "--since", DAY + "14:00", "--base-since", "13:00"


def rows_under(heading, text):
    table = text.partition(f"\n{heading}\n")[2].partition("\n\n")[0]
    return [re.split(r"  +", line.strip()) for line in table.splitlines()[1:]]


def test_ranges_are_compared_by_rate_and_by_process(stacktap, hour_and_ten_minutes):
    result = stacktap.run(*hour_and_ten_minutes)
    assert result.stderr == ""
    assert result.stdout.splitlines()[:4] == [
        "CPU time: 360.00 s before, 450.00 s now (+25.0%)",
        "Before: 60 files (d), 3600.00 s long, from 2026-01-31 13:00:00 to 14:00:00 CET",
        "Now: 10 files (d), 600.00 s long, from 2026-01-31 14:00:00 to 14:10:00 CET",
        "The amounts before are scaled by 0.167, to the same 600.00 s as now."]
    assert rows_under("Programs", result.stdout) == [
        ["+60.00 s", "60.00 s", "120.00 s", "postgres"], ["+30.00 s", "0 ms", "30.00 s", "cron"],
        ["0 ms", "300.00 s", "300.00 s", "nginx"]]
    assert [row[-1] for row in rows_under("Containers", result.stdout)] == ["db", "jobs", "web"]
    assert [row[-1] for row in rows_under("Slower", result.stdout)] == ["scan", "tidy"]
    assert "Faster" not in result.stdout

    assert rows_under("Programs", stacktap.run(*hour_and_ten_minutes, "--by", "share").stdout)[0] \
        == ["-16.7%", "83.3%", "66.7%", "nginx"]
    whole = stacktap.run(*hour_and_ten_minutes, "--by", "time").stdout
    assert "2160.00 s before, 450.00 s now" in whole and "the total changed by +25.0%" in whole


def test_every_format_allows_for_the_lengths(stacktap, hour_and_ten_minutes):
    folded = stacktap.run(*hour_and_ten_minutes, "-f", "folded")
    assert folded.stdout == "main;scan 6000 12000\nmain;serve 30000 30000\nmain;tidy 0 3000\n"
    assert "Before: 60 files" in folded.stderr and "scaled by 0.167" in folded.stderr
    for name in "change.pb.gz", "change.json":
        stacktap.run(*hour_and_ten_minutes, "-o", name)
        assert stacktap.run("convert", name).stdout == stacktap.run(*hour_and_ten_minutes).stdout
    assert "stored comparison" in stacktap.refuses("convert", name, "--by", "rate", status=1)


def test_files_are_compared_by_amount_unless_asked(stacktap, folder, tmp_path):
    old = write_interval(folder, AT_1400, [("work", 60, {})], length=3600)
    new = write_interval(folder, AT_1400 + 3600, [("work", 10, {})], length=600)
    text = stacktap.run("convert", new, "--base", old).stdout
    assert "60.00 s before, 10.00 s now" in text and "--by rate" in text
    assert "differ in length. For each second recorded, the total changed by +0.0%" in text
    assert "differ in length" in stacktap.run("convert", new, "--base", old, "-f", "folded").stderr
    assert "10.00 s before, 10.00 s now" in \
        stacktap.run("convert", new, "--base", old, "--by", "rate").stdout
    (tmp_path / "untimed").write_text("work 1\n")
    assert "each side's length" in \
        stacktap.refuses("convert", "untimed", "--base", old, "--by", "rate", status=1)


def test_a_question_about_one_container(stacktap, hour_and_ten_minutes):
    text = stacktap.run("convert", "d", *between("14:05", "14:05"), "--where=container=db").stdout
    assert "CPU time: 12.00 s in 60.00 s" in text and "scan" in text and "serve" not in text
    assert re.search(r"300.00 s  web +nginx\n", stacktap.run(*hour_and_ten_minutes[:4]).stdout)
    assert "0 ms before, 30.00 s now" in \
        stacktap.run(*hour_and_ten_minutes, "--where", "container=jobs").stdout
    assert "the values of container are web, db, jobs" in \
        stacktap.run(*hour_and_ten_minutes, "--where", "container=wbe").stderr


def test_open_ends_stop_at_the_other_range(stacktap, folder, tmp_path, hour_and_ten_minutes):
    expected = stacktap.run(*hour_and_ten_minutes).stdout
    assert stacktap.run("convert", "d", "--base-until", DAY + "14:00").stdout == expected
    assert "from 2026-01-31 14:00:00 to 14:05:00 CET is on both sides" in \
        stacktap.run(*hour_and_ten_minutes, "--base-until", "14:05").stderr
    shutil.copytree(folder, tmp_path / "other")
    assert "Before: 70 files (other)" in stacktap.run(*hour_and_ten_minutes, "--base=other").stdout


def test_a_directory_that_serve_is_writing_and_pruning(stacktap, spawn, target, folder, tmp_path):
    process = target(DEBIAN_PYTHON, PROGRAMS / "spin.py")
    agent = spawn(STACKTAP, "serve", "-p", process.pid, "--rate", 499, "--dir", folder,
                  "--interval", "100ms", "--keep-for", "1s")
    first = min(wait_until(lambda: list(folder.glob("stacktap-*.pb.gz")), "there is a file"))

    def reads_after_pruning():
        is_pruned = not first.exists()
        result = subprocess.run([STACKTAP, "convert", folder, "--since", "-1h"], text=True,
                                capture_output=True)
        # On a machine that stalls for a second, every file may be gone.
        assert all(re.search("went away|nothing that can be used|has no file", line)
                   for line in result.stderr.splitlines())
        return is_pruned and result.returncode == 0 and "inner" in result.stdout

    wait_until(reads_after_pruning, "a result after the first file was pruned")
    agent.terminate()
    agent.finish(0)
    files = [pprof.read(path) for path in folder.glob("stacktap-*.pb.gz")]
    profile, _ = converted(stacktap, tmp_path, "--since", "-1h")
    assert profile.total() == sum(file.total() for file in files)
    assert profile.duration_nanos == sum(file.duration_nanos for file in files)
