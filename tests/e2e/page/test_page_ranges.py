"""The page of two ranges of a directory."""
from harness.archives import write_interval

NOON = 1769860800


def test_ranges_of_unequal_length_are_compared_as_in_the_text(show, stacktap, tmp_path):
    for minute in range(7):
        write_interval(tmp_path / "d", NOON + 60 * minute, length=60, samples=[
            ("serve", 30, {"process": "nginx"}),
            ("scan", 6 if minute < 6 else 12, {"process": "postgres"})])
    flags = "--base-until", f"@{NOON + 360}"
    text = stacktap.run("convert", "d", *flags).stdout.splitlines()
    page = show("d", *flags)
    assert text[0] == "CPU time: 36.00 s before, 42.00 s now (+16.7%)"
    assert page.text("h1") == "CPU time: 36.0 s → 42.0 s (+6.00 s)"
    assert page.text("#comments").splitlines() == text[1:4]
    assert [page.table()[name]["Δ Self"] for name in ("scan", "serve")] == ["+6.00 s", "0"]
    assert {page.name_at(1, share) for share in (0.1, 0.95)} == \
        {"[process nginx]", "[process postgres]"}
