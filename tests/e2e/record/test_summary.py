"""When much is unnamed or truncated, the summary says in which file, and gives the cure."""
import os
import re
import shutil
import subprocess

import pytest

RECORD = ("record", "-r", 999, "-o", "out.pb.gz")
SERVE = ("serve", "-r", 999, "--dir", "kept")
NO_SERVERS = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"}


def advice(result):
    return [line for line in result.stderr.splitlines() if "% end in" in line]


def test_a_stripped_program(stacktap, compiled, tmp_path):
    whole = compiled("tableless.c", "-Wl,--build-id=0x0123456789abcdef")
    bare = tmp_path / "bare\x1b[1m"
    subprocess.run(["strip", "-o", bare, whole], check=True)
    [line] = advice(stacktap.run(*RECORD, "--", bare, 0))
    assert int(re.search(r"(\d+)% end in unnamed code of ", line)[1]) > 70
    assert str(tmp_path / "bare") in line and "\x1b" not in line
    assert "--debug-dir, here or in convert," in line and line.endswith(" 0123456789abcdef")

    (tmp_path / "debug").mkdir()
    shutil.copy(whole, tmp_path / "debug")
    assert "spin_until" in stacktap.run("convert", "out.pb.gz", "--debug-dir", "debug").stdout


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--frames", "python"), ("--drop-unknown",)])
def test_hidden_frames_do_not_count(stacktap, compiled, flags):
    assert not advice(stacktap.run(*RECORD, *flags, "--", compiled("tableless.c", "-s"), 0))


@pytest.mark.slow
@pytest.mark.parametrize("command", [RECORD, ("top", "-r", 999), SERVE],
                         ids=["record", "top", "serve"])
def test_a_program_of_the_distribution(stacktap, tmp_path, command):
    (tmp_path / "noise").write_bytes(os.urandom(6 << 20))
    [line] = advice(stacktap.run(*command, "--", "gzip", "noise", env=NO_SERVERS))
    assert "/bin/gzip; install gzip-dbgsym" in line and "DEBUGINFOD_URLS" in line
    assert ("convert" in line) == (command in (RECORD, SERVE))


@pytest.mark.slow
def test_idle_threads_do_not_hide_the_advice(stacktap):
    program = ("import os, threading, zlib\n"
               "for _ in range(30): threading.Timer(600, print).start()\n"
               "zlib.compress(os.urandom(12 << 20)); os._exit(0)")
    result = stacktap.run(*RECORD, "--mode", "wall", "--", "/usr/bin/python3", "-c", program)
    assert re.search("% of those awake end in unnamed code of .*/libz", result.stderr)


@pytest.mark.slow
def test_generated_code(stacktap, compiled, target):
    pid = target(compiled("naming/placer.c"), "shared").pid
    [line] = advice(stacktap.record_while_running([pid], "-p", pid, cpu=0.1))
    assert "% end in [JIT code]; " in line and "perf map" in line


@pytest.mark.quick("50")
@pytest.mark.parametrize("percent", [50, 2])
def test_a_function_without_a_table(stacktap, compiled, percent):
    program = compiled("tableless.c")
    profile = stacktap.record("--", program, percent)
    cut = profile.having("[truncated: no unwind info]").total()
    where = f", all in {program}; build it with -fasynchronous-unwind-tables" * (percent == 50)
    assert f" {cut} [truncated: no unwind info]{where}\n" in profile.stderr
    assert not advice(profile)
