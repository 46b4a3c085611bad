"""What the two sides of a comparison are made of."""
import json

import pytest

OLD = ["old1", "old2", "old3"]
NEW = ["new1", "new2", "new3"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name in OLD + NEW:
        (tmp_path / name).write_text("main;work 100\n")


def test_a_pattern_that_the_shell_expanded_is_refused_and_a_quoted_one_works(stacktap):
    message = stacktap.refuses("convert", *NEW, "--base", *OLD, status=2)
    assert "'old2' follows" in message and "quote a pattern" in message

    for base in ["--base", "old?"], [f"--base={name}" for name in OLD]:
        result = stacktap.run("convert", *NEW, *base)
        assert result.stderr == ""
        assert result.stdout.splitlines()[:3] == [
            "Total: 300 samples before, 300 samples now (+0.0%)",
            "Before: 3 files (old1, old2, old3), time of recording not known",
            "Now: 3 files (new1, new2, new3), time of recording not known"]


def test_unequal_numbers_of_files_get_a_warning_in_every_format(stacktap):
    for format in "text", "folded", "json":
        assert "the sum of 5 files with a base of 1" in \
            stacktap.run("convert", "-f", format, "--base", *OLD, *NEW).stderr
    for measure in "time", "share":
        assert stacktap.run("convert", "--by", measure, "--base", "old1", *NEW).stderr == ""
    assert stacktap.run("convert", "--base", "old1", "new1").stderr == ""


def test_a_file_that_is_there_twice_gets_a_warning(stacktap, tmp_path):
    (tmp_path / "latest").symlink_to("new1")
    assert "latest is counted more than once" in stacktap.run("convert", "new1", "latest").stderr
    assert "new1 is on both sides" in stacktap.run("convert", "latest", "--base", "new1").stderr


def test_a_file_comes_before_a_pattern_of_the_same_spelling(stacktap, tmp_path):
    (tmp_path / "old[12]").write_text("main;work 7\n")
    assert "7 samples before" in stacktap.run("convert", "new1", "--base", "old[12]").stdout
    assert "cannot read none*" in stacktap.refuses("convert", "new1", "--base", "none*", status=1)


def test_each_side_shows_its_local_time(stacktap, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")
    noon = 1769860800  # 2026-01-31 12:00:00 UTC
    for minute in range(16):
        (tmp_path / f"{'ab'[minute // 8]}{minute % 8}").write_text(json.dumps({
            "sampleType": [{}], "stringTable": [""], "sample": [{"value": [1]}],
            "timeNanos": (noon + 60 * minute) * 10**9, "durationNanos": 15 * 10**9}))
    arguments = ("convert", *(f"b{number}" for number in range(8)), "--base", "a?")
    sides = ["Before: 8 files (a0, a1, a2, a3, a4, ..., a7), 120.00 s long, "
             "from 2026-01-31 13:00:00 to 13:07:15 CET",
             "Now: 8 files (b0, b1, b2, b3, b4, ..., b7), 120.00 s long, "
             "from 2026-01-31 13:08:00 to 13:15:15 CET"]
    assert stacktap.run(*arguments).stdout.splitlines()[1:3] == sides
    assert all(side in stacktap.run(*arguments, "-f", "html").stdout for side in sides)
