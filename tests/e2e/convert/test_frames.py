"""--frames means the same in every command, and on a stored profile."""
import shutil

import pytest

from harness import pprof
from harness.dumps import wait_until_still
from harness.tools import DEBIAN_PYTHON, PROGRAMS

SELECTIONS = "mixed", "python", "native"


def stacks_by_thread(path):
    """Return each thread's heaviest stack."""
    samples = sorted(pprof.read(path).samples, key=lambda sample: list(sample.values.values()))
    return {sample.labels["tid"]: [(frame.kind, frame.name, frame.line) for frame in sample.frames]
            for sample in samples}


@pytest.fixture
def parked(target, tmp_path):
    """A process that stands still, in an interpreter whose file's name does not give it away."""
    process = target(shutil.copy(DEBIAN_PYTHON, tmp_path / "app"), PROGRAMS / "parked_layers.py")
    wait_until_still(process.pid)
    return process


def test_a_stored_profile_gives_what_a_live_command_gives(stacktap, parked, tmp_path):
    def run(*arguments, output="out.pprof"):
        stacktap.run(*arguments, "-o", output)
        return stacks_by_thread(tmp_path / output)

    record = "record", "-p", parked.pid, "--mode", "wall", "-d", "0.1"
    run(*record, "--frames", "all", output="all.pprof")
    stacktap.run("convert", "all.pprof", "-o", "all.json")
    shown = {}
    for frames in SELECTIONS:
        live = run(*record, "--frames", frames, output="live.pprof")
        assert len(live) == 5
        assert run("convert", "all.pprof", "--frames", frames) == live
        assert run("convert", "all.json", "--frames", frames) == live
        assert run("convert", "live.pprof", "--frames", frames) == live
        shown[frames] = {name for stack in live.values() for _, name, _ in stack}

    assert {"[gc]", "[JIT code]", "park", "pause"} <= shown["mixed"]
    assert "_PyEval_EvalFrameDefault" in shown["native"] - shown["mixed"]
    assert {"[gc]", "[no python frames]"} <= shown["python"] - shown["native"]
    assert "[JIT code]" in shown["native"] - shown["python"]


def test_a_merge_by_pprof_keeps_what_is_plumbing(stacktap, parked, tmp_path, go_pprof):
    for frames in "all", "mixed":
        stacktap.run("dump", parked.pid, "--frames", frames, "-o", f"{frames}.pprof")
    go_pprof("-proto", "-output", "merged.pprof", "all.pprof", "all.pprof")
    assert "#stacktap" not in go_pprof("-top", "merged.pprof").stdout
    stacktap.run("convert", "merged.pprof", "--frames", "mixed", "-o", "chosen.pprof")
    assert stacks_by_thread(tmp_path / "chosen.pprof") == stacks_by_thread(tmp_path / "mixed.pprof")


def test_a_busy_interpreter_has_no_plumbing_after_convert(stacktap, tmp_path):
    stacktap.run("record", "-r", 999, "--frames", "all", "-o", "all.pprof", "--",
                 shutil.copy(DEBIAN_PYTHON, tmp_path / "app"), PROGRAMS / "spin.py", 0.3)
    stacktap.run("convert", "all.pprof", "--frames", "mixed", "-o", "mixed.pprof")
    busy = pprof.read(tmp_path / "mixed.pprof").having("inner")
    assert busy.total() > 100
    busy.assert_share(0.95, lambda sample: sample.names()[:3] == ["<module>", "outer", "middle"])
    assert "#stacktap" not in stacktap.run("convert", "all.pprof", "-f", "text").stdout


def test_pprof_keeps_java_and_javascript(stacktap, tmp_path, go_pprof):
    stacks = ("(anonymous) (file:///app/x.mjs:3);get a.b (node:fs:9) 2\n"
              "shop.Cart.<init> (shop/Cart.java:7);shop.Cart$$Lambda.run_[java] 3\n")
    (tmp_path / "in.folded").write_text(stacks)
    stacktap.run("convert", "in.folded", "-o", "ours.pprof")
    assert set(pprof.read(tmp_path / "ours.pprof").mappings) == {"[java]", "[javascript]"}
    shown = go_pprof("-top", "-lines", "ours.pprof")
    assert not shown.stderr
    assert "shop.Cart.<init> shop/Cart.java:7" in shown.stdout and "(anonymous) " in shown.stdout
    go_pprof("-proto", "-output", "theirs.pprof", "ours.pprof")
    assert stacktap.run("convert", "theirs.pprof", "-f", "folded").stdout == stacks
