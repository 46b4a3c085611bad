"""The harness itself, where a fault in it would let other tests pass wrongly."""
import contextlib
import os
import re
import shutil
import sys

import pytest

from harness import compaction, pprof
from harness.tools import ROOT, conda_prefix

GO_PROGRAM = """
package main

import (
    "os"
    "runtime/pprof"
)

func inlined() { pprof.Lookup("goroutine").WriteTo(os.Stdout, 0) }

func main() { inlined() }
"""


@pytest.mark.slow
@pytest.mark.parametrize("test", [
    "def test(): pytest.skip('why')",
    "def test(): pytest.xfail('why')",
    "pytest.skip('why', allow_module_level=True)",
])
def test_a_skip_fails_where_skips_are_forbidden(spawn, tmp_path, test):
    shutil.copy(ROOT / "tests/e2e/conftest.py", tmp_path)
    (tmp_path / "test_skips.py").write_text(f"import pytest\n{test}\n")
    (tmp_path / "test_passes.py").write_text("def test(): pass\n")
    command = (sys.executable, "-m", "pytest", "-c", ROOT / "tests/pytest.ini", "--confcutdir=.",
               "--basetemp=inner", "--continue-on-collection-errors", ".")
    spawn(*command, env=os.environ | {"STACKTAP_NO_SKIPS": ""}).finish(0)
    result = spawn(*command, env=os.environ | {"STACKTAP_NO_SKIPS": "1"}).finish(1)
    assert "no test may be skipped" in result.stdout


def test_the_reader_agrees_with_go_about_a_profile_that_go_wrote(spawn, go_pprof, tmp_path):
    (tmp_path / "main.go").write_text(GO_PROGRAM)
    path = tmp_path / "go.pb.gz"
    environment = {"GOCACHE": str(conda_prefix("go") / "test-cache"), "CGO_ENABLED": "0",
                   "GOTOOLCHAIN": "local", "HOME": str(tmp_path)}
    with path.open("wb") as output:
        spawn(conda_prefix("go") / "bin/go", "run", "main.go", stdout=output,
              env=environment).finish()

    profile = pprof.read(path)
    assert profile.sample_types == [("goroutine", "count")]
    [sample] = profile.having("main.main", "main.inlined").samples
    assert [frame.line for frame in sample.frames if frame.name.startswith("main.")] == [11, 9]
    assert not sample.has("main.inlined", "main.main")
    traces = go_pprof("-traces", "-focus=main.main", path).stdout
    assert re.findall(r"^ +(?:1 +)?(\S+)", traces, re.MULTILINE) == sample.names()[::-1]


def test_a_guest_runs_commands_on_its_own_kernel(guest, tmp_path):
    result = guest.run("sh", "-c", "uname -r; echo complaint >&2; echo text >file; exit 3",
                       cwd=tmp_path)
    assert result.stdout.startswith(guest.name + ".")
    assert (result.stderr, result.returncode) == ("complaint\n", 3)
    assert (tmp_path / "file").read_text() == "text\n"
    assert "Read-only file system" in guest.run("touch", ROOT / "Makefile").stderr


def test_a_guest_loses_no_output_while_it_is_looked_at(guest):
    result = guest.run("sh", "-c", """exec 4>&1; mkfifo /run/looking
        (echo >/run/looking; while :; do [ -s /proc/self/fd/4 ]; done) &
        read -r _ </run/looking; rm /run/looking
        count=0; while [ $count -lt 500 ]; do echo line; count=$((count + 1)); done
        kill $!; wait""")
    assert result.stdout == "line\n" * 500


@pytest.mark.parametrize("moved, name, weight, is_excused", [
    (1, "[truncated: python unreadable]", 1, True),
    (0, "[truncated: python unreadable]", 1, False),
    (1, "[truncated: python unreadable]", 20, False),
    (1, "[truncated: python missing]", 1, False),
])
def test_only_a_few_samples_that_met_a_moving_page_are_excused(monkeypatch, moved, name, weight,
                                                               is_excused):
    monkeypatch.setattr(compaction, "pages_taken_up", iter([7, 7 + moved]).__next__)
    samples = [pprof.Sample([pprof.Frame(name, "", "", 0, 0, "", 0)], {"samples": count}, {})
               for name, count in (("work", 100), (name, weight))]
    profile = pprof.Profile(samples, [], (), 0, 0, 0, [], [])
    compaction.Compaction().excuse_samples(profile)
    with contextlib.nullcontext() if is_excused else pytest.raises(AssertionError):
        profile.assert_share(1, lambda sample: sample.has("work"))
