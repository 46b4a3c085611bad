"""convert, and the shaping flags on real recordings."""
import gzip
import json
import os
import re

import pytest

from harness import pprof
from harness.caps import capped
from harness.tools import DEBIAN_PYTHON, PROGRAMS, conda_prefix

OLD = "main (a.py:1);parse (a.py:5) 30\nmain (a.py:1);send (a.py:9) 70\n"
NEW = "main (a.py:1);parse (a.py:5) 120\nmain (a.py:1);send (a.py:9) 80\n"
MIB = 1 << 20


@pytest.fixture(autouse=True)
def folded_files(tmp_path):
    (tmp_path / "old").write_text(OLD)
    (tmp_path / "new").write_text(NEW)


def folded(stacktap, *arguments, **options):
    return stacktap.run("convert", *arguments, "-f", "folded", **options).stdout


def test_inputs_are_known_by_content_and_merged(stacktap, tmp_path):
    stacktap.run("convert", "old", "-f", "pprof", "-o", "a.txt")
    stacktap.run("convert", "old", "-f", "json", "-o", "b.pb.gz")
    (tmp_path / "c.json").write_bytes(gzip.decompress((tmp_path / "a.txt").read_bytes()))
    (tmp_path / "d").write_bytes(gzip.compress(OLD.encode()) * 2)
    assert folded(stacktap, "a.txt", "b.pb.gz", "c.json", "d", "-", input=OLD) == \
        OLD.replace(" 30", " 180").replace(" 70", " 420")


def test_json_holds_the_pprof_message(stacktap):
    message = json.loads(stacktap.run("convert", "old", "-f", "json").stdout)
    names = [message["stringTable"][int(function["name"])] for function in message["function"]]
    assert sorted(names) == ["main", "parse", "send"]
    assert [sample["value"] for sample in message["sample"]] == [["30"], ["70"]]


def test_python_frames_from_another_profiler_are_known(stacktap):
    message = json.dumps({
        "sampleType": [{}], "stringTable": ["", "f", "a.py", "a.c"],
        "function": [{"id": 1, "name": 1, "filename": 2}, {"id": 2, "name": 1, "filename": 3}],
        "location": [{"id": id, "line": [{"functionId": id, "line": 4}]} for id in (1, 2)],
        "sample": [{"locationId": [2, 1], "value": [3]}]})
    assert folded(stacktap, "-", "--frames", "python", input=message) == "f (a.py:4) 3\n"


def test_only_a_plain_copy_keeps_long_names(stacktap):
    long = "std::vector<int, std::allocator<int> >::at"
    assert long in stacktap.run("convert", "-", "-f", "json", input=f"{long} 1").stdout
    assert folded(stacktap, "-", input=f"{long} 1") == "std::vector<int>::at 1\n"


def stacks_of(thousands, count):
    """A small file that stands for `count` stacks of that many thousand frames."""
    return json.dumps({
        "sampleType": [{}], "stringTable": [""], "function": [{"id": 1}],
        "location": [{"id": 1, "line": [{"functionId": 1}] * thousands}],
        "sample": [{"locationId": [1] * 1000, "value": [1]}] * count}).encode()


BAD_INPUTS = {
    "cut short": lambda: gzip.compress(OLD.encode())[:-3],
    "line 2": lambda: b"a 1\nb\n",
    "not a profile": lambda: b"\x7fELF\0\0",
    "16 levels": lambda: b"[" * MIB,
    "16000000 values": lambda: b'{"comment": [' + b"0," * 16_000_000 + b"0]}",
    "256 MiB once decompressed": lambda: gzip.compress(bytes(MIB)) * 257,
    "sample types are x/, not samples/count":
        lambda: b'{"sampleType": [{"type": 1}], "stringTable": ["", "x"]}',
    "1000000 frames": lambda: stacks_of(1001, 1),
    "250000000 in all": lambda: stacks_of(1000, 251),
}


@pytest.mark.parametrize("cause", BAD_INPUTS)
def test_bad_input_leaves_the_output_alone(stacktap, tmp_path, cause):
    (tmp_path / "bad").write_bytes(BAD_INPUTS[cause]())
    message = stacktap.refuses("convert", "old", "bad", "-f", "text", "-o", "new", status=1,
                               under=capped(megabytes=600))
    assert "bad" in message and cause in message
    assert (tmp_path / "new").read_text() == NEW


def test_files_that_cannot_be_read(stacktap, tmp_path):
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate(256 * MIB + 1)
    assert "256 MiB" in stacktap.refuses("convert", "huge", status=1, under=capped())
    for flag in ("--rules", "--source-map"):
        assert "64 MiB" in stacktap.refuses("convert", "old", flag, "huge", status=1,
                                            under=capped())
    assert "cannot read absent" in stacktap.refuses("convert", "old", "--base", "absent", status=1)
    assert "directory" in stacktap.refuses("convert", ".", status=1)


@pytest.mark.parametrize("arguments", [(), ("-", "-"), ("old", "--limit", "x"),
                                       ("old", "--style", "perl"), ("old", "--exclude-file", "")])
def test_wrong_usage(stacktap, arguments):
    stacktap.refuses("convert", *arguments, status=2)


def test_rules_flags_and_the_environment_work_together(stacktap, tmp_path):
    folder = tmp_path / "my rules"
    folder.mkdir()
    (folder / "the map").write_text("a.py:5 -> page.html:2 header\r\n", "utf-16")
    (folder / "rules").write_text("source-map the map\r\nreverse\r\n", "utf-8-sig")
    limited = os.environ | {"STACKTAP_LIMIT": "1"}
    assert folded(stacktap, "old", "--rules", folder / "rules", env=limited) == \
        "header (page.html:2) 30\nsend (a.py:9) 70\n"
    assert folded(stacktap, "old", "--rules", folder / "rules", "--limit", 2, env=limited) == \
        "header (page.html:2);main (a.py:1) 30\nsend (a.py:9);main (a.py:1) 70\n"
    assert "Traceback (most recent call last):\n  1: main (a.py:1)\n  0: send (a.py:9)\n" in \
        stacktap.run("convert", "old", "--style", "numbered").stdout


def test_a_stored_comparison_reads_like_a_fresh_one(stacktap):
    fresh = stacktap.run("convert", "new", "--base", "old", "--by", "share").stdout
    assert re.search(r"Slower\n.*\n +\+30\.0% .* parse .*\n\nFaster\n.*\n +-30\.0% .* send ", fresh)
    stacktap.run("convert", "new", "--base", "old", "-o", "both.json")
    assert stacktap.run("convert", "both.json", "--by", "share").stdout == fresh


@pytest.mark.parametrize("measure, flags", [("time", ()), ("share", ("-normalize",))])
def test_a_comparison_is_the_one_that_pprof_makes(stacktap, go_pprof, measure, flags):
    for name in "old", "new":
        stacktap.run("convert", name, "-o", f"{name}.pprof")
    stacktap.run("convert", "new", "--base", "old", "--by", measure, "-o", "both.pprof")
    expected = go_pprof("-top", *flags, "-diff_base", "old.pprof", "new.pprof").stdout
    assert "parse" in expected
    sides = "".join(f"{side}, time of recording not known\n"
                    for side in ("Before: 1 file (old)", "Now: 1 file (new)"))
    assert go_pprof("-top", "both.pprof").stdout == expected.replace("Type:", sides + "Type:")


def test_profiles_from_go_survive_json(stacktap, go_pprof, spawn, tmp_path):
    environment = os.environ | {"HOME": str(tmp_path), "CGO_ENABLED": "0",
                                "GOCACHE": str(conda_prefix("go") / "test-cache")}
    spawn(conda_prefix("go") / "bin/go", "run", PROGRAMS / "profiled.go", env=environment).finish()
    for original in "cpu.pprof", "allocs.pprof":
        stacktap.run("convert", original, "-o", "copy.json")
        stacktap.run("convert", "copy.json", "-o", "copy.pprof")
        assert "main.allocate" in go_pprof("-top", "-nodefraction=0", original).stdout
        for view in ("-top", "-lines"), ("-top", "-addresses"), ("-tags",):
            assert go_pprof(*view, "copy.pprof").stdout == go_pprof(*view, original).stdout


def test_record_shapes_its_stacks(stacktap, target):
    process = target(DEBIAN_PYTHON, PROGRAMS / "spin.py")
    profile = stacktap.record_while_running(
        [process.pid], "-p", process.pid, "--frames", "python", "--stop-at", "outer",
        "--exclude-symbol", "middle")
    profile.assert_share(0.95, lambda sample: sample.names()[:2] == ["outer", "inner"])


def test_frames_are_chosen_from_a_full_recording(stacktap, tmp_path):
    stacktap.run("record", "-r", 999, "--frames", "all", "-o", "all.pprof",
                 "--", DEBIAN_PYTHON, PROGRAMS / "spin.py", 0.3)
    everything = pprof.read(tmp_path / "all.pprof")

    def chosen(frames):
        stacktap.run("convert", "all.pprof", "--frames", frames, "-o", "some.pprof")
        profile = pprof.read(tmp_path / "some.pprof")
        assert profile.total("cpu") == everything.total("cpu")
        return profile

    def starts_in_python(sample):
        return sample.names()[:4] == ["<module>", "outer", "middle", "inner"]

    assert not everything.where(starts_in_python).samples
    chosen("mixed").having("inner").assert_share(0.95, starts_in_python)
    assert chosen("python").kinds() - {"marker"} == {"python"}
    assert "python" not in chosen("native").kinds()
