"""What `record` writes, where it writes it, and what it tells the user meanwhile."""
import re
import subprocess

import pytest

from harness import pprof
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP

SPIN = (DEBIAN_PYTHON, PROGRAMS / "spin.py")
QUIET_SPIN = ("sh", "-c", 'exec "$@" >/dev/null', "sh", *SPIN, 0.2)


def check_pprof(data):
    assert pprof.parse(data).having("outer", "middle", "inner").total() > 0


def check_folded(data):
    lines = data.decode().splitlines()
    assert all(re.fullmatch(r"\S.* \d+", line) for line in lines)
    assert any(re.search(r"<module>[^;]*;outer[^;]*;middle[^;]*;inner", line) for line in lines)


def check_text(data):
    text = data.decode()
    source = SPIN[1].read_text().splitlines()
    line = source.index("    inner(seconds)") + 1
    table, _, _ = text.partition('File "')
    assert re.search(r"self.*total", table, re.IGNORECASE)
    assert re.search(r"\d%.*\d%.*\bburn\b", table)
    assert f'File "{SPIN[1]}", line {line}, in middle\n' in text
    assert "\x1b" not in text


CHECKS = {"pprof": check_pprof, "folded": check_folded, "text": check_text}


@pytest.mark.quick("out.folded-flags2-folded", "out.txt-flags4-pprof")
@pytest.mark.parametrize("name, flags, format", [
    ("out.pb.gz", (), "pprof"),
    ("out.pprof", (), "pprof"),
    ("out.folded", (), "folded"),
    ("out.pb.gz.txt", (), "text"),
    ("out.txt", ("-f", "pprof"), "pprof"),
    ("out.unknown", ("--format", "folded"), "folded"),
    ("out.pb.gz", ("--format=text",), "text"),
])
def test_the_flag_or_else_the_extension_chooses_the_format(stacktap, tmp_path, name, flags, format):
    (tmp_path / name).write_text("old")
    result = stacktap.run("record", "-o", name, *flags, "--", *QUIET_SPIN)

    CHECKS[format]((tmp_path / name).read_bytes())
    assert result.stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("flags, format", [
    ((), "text"), (("-f", "folded"), "folded"), (("-f", "pprof"), "pprof")])
def test_standard_output_gets_the_result_alone(stacktap, tmp_path, flags, format):
    with (tmp_path / "stdout").open("wb") as stdout:
        stacktap.run("record", "-o", "-", *flags, "--", *QUIET_SPIN, stdout=stdout)
    CHECKS[format]((tmp_path / "stdout").read_bytes())


def test_the_defaults_are_a_pprof_file_named_by_the_time_and_99_hz(stacktap, tmp_path):
    result = stacktap.run("record", "--", *QUIET_SPIN)
    [path] = tmp_path.iterdir()
    profile = pprof.read(path)

    assert re.fullmatch(r"stacktap-\d[\dT_-]+Z?\.pb\.gz", path.name)
    assert path.name in result.stderr
    assert profile.period == pytest.approx(1e9 / 99, abs=1)
    assert profile.period_type == ("cpu", "nanoseconds")
    assert profile.sample_types == [("samples", "count"), ("cpu", "nanoseconds")]
    for sample in profile.samples:
        assert sample.values["cpu"] == sample.values["samples"] * profile.period
        assert sample.labels.keys() >= {"pid", "tid", "process", "thread"}


def test_equal_stacks_are_stored_once(stacktap):
    profile = stacktap.record("--", *SPIN, 0.5)
    keys = [(tuple(sample.frames), tuple(sample.labels.items())) for sample in profile.samples]
    assert len(set(keys)) == len(keys) < profile.total() / 2


@pytest.mark.parametrize("report, expected", [
    ("-top", "<module>"), ("-raw", "<module>"), ("-tags", "python3")])
def test_go_reads_the_file_without_a_warning(stacktap, go_pprof, report, expected):
    stacktap.run("record", "-r", 999, "-o", "out.pb.gz", "--", DEBIAN_PYTHON,
                 PROGRAMS / "sandwich.py", 0.3)
    result = go_pprof(report, "out.pb.gz")
    assert result.stderr == ""
    assert expected in result.stdout


def test_go_reads_a_file_without_samples(stacktap, target, go_pprof):
    process = target("sh", "-c", "echo ready; read never")
    stacktap.run("record", "-p", process.pid, "-d", "50ms", "-o", "out.pb.gz")
    result = go_pprof("-raw", "out.pb.gz")
    assert result.stderr == ""
    assert "samples/count cpu/nanoseconds" in result.stdout


def test_a_reader_that_leaves_early_ends_it_quietly(stacktap, spawn, target):
    process = target(*SPIN)
    # As `| head -1` with a long result, but sure to have gone before the write.
    reader = spawn("true")
    reader.wait()
    recording = stacktap.start("record", "-p", process.pid, "-d", "200ms", "-o", "-",
                               stdout=reader.stdin)
    assert "pipe" not in recording.finish().stderr.lower()


def test_head_gets_its_line(spawn, target):
    process = target(*SPIN)
    result = spawn("bash", "-o", "pipefail", "-c", '"$@" | head -1', "bash", STACKTAP, "record",
                   "-p", process.pid, "-d", "200ms", "-o", "-").finish()
    assert len(result.stdout.splitlines()) == 1


def test_a_full_disk_is_reported_and_the_old_file_survives(stacktap, target):
    process = target(*SPIN)
    script = """mount -t tmpfs -o size=4k full "$PWD" && cd "$PWD" && echo old >out.pb.gz || exit 99
                "$@"; status=$?; ls -A; cat out.pb.gz; exit $status"""
    result = stacktap.run("record", "-p", process.pid, "-d", "100ms", "-o", "out.pb.gz", status=1,
                          under=("unshare", "--mount", "sh", "-c", script, "sh"))
    assert result.stdout == "out.pb.gz\nold\n"
    assert re.search("out.pb.gz.*No space left on device", result.stderr)


def test_the_summary_agrees_with_the_file(stacktap):
    profile = stacktap.record("--", *SPIN, 0.3)
    whole = profile.where(lambda sample: not any(
        name.startswith(("[truncated", "[lost")) for name in sample.names("marker")))

    assert int(re.search(r"(\d+) samples", profile.stderr)[1]) == profile.total()
    share = float(re.search(r"([\d.]+)% whole", profile.stderr)[1])
    assert share == pytest.approx(100 * whole.total() / profile.total(), abs=1)
    assert re.search(r"\d.*CPU", profile.stderr)
    assert re.search(r"go tool pprof .*recorded\.pb\.gz", profile.stderr)


def test_the_summary_counts_losses_by_cause(stacktap, compiled):
    profile = stacktap.record("--unwind", "fp", "--", compiled("spin.c"), 0.3)
    count = profile.having("[truncated: frame pointers]").total()
    [line] = [line for line in profile.stderr.splitlines() if "frame pointers]" in line]
    assert count > 100 and re.search(rf"\b{count}\b", line)


def test_a_terminal_shows_progress(stacktap, target, terminal):
    process = target(*SPIN)
    recording = stacktap.start_recording("-p", process.pid, **terminal.streams)
    counts = []
    while len(set(counts)) < 2:
        update = terminal.read_until(" samples")
        assert not counts or "\n" not in update, "the line is redrawn in place"
        counts.append(int(re.search(r"(\d+) samples", update)[1]))
    terminal.type("\x03")
    assert stacktap.finish_recording(recording).total() >= counts[-1] > counts[0]


@pytest.mark.slow
def test_a_log_gets_no_progress(stacktap, target, tmp_path):
    process = target(*SPIN)
    with (tmp_path / "log").open("wb") as log:
        stacktap.record("-p", process.pid, "-d", 1.2, stderr=log, stdin=subprocess.DEVNULL)
    assert not re.search(b"[\r\x1b]", (tmp_path / "log").read_bytes())
