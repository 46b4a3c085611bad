"""The answer that the html page opens on, and what it tells of a selected function."""
import json
import re

import pytest

from harness import pprof
from harness.browser import Page
from harness.page_samples import (CRC, DECODE, INFLATE, JSON, LOADS, MAIN, READ, SHOP,
                                  WEB, in_firefox_in_ci, write_profile)
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON, ROOT

pytestmark = pytest.mark.full


def section(report, heading):
    """The rows below a heading of the text report that begin with a figure, in cells."""
    rows = re.search(f"^{heading}.*\n((?:.+\n)+)", report, re.M)[1].splitlines()
    return [re.split(" {2,}", row.strip()) for row in rows if re.match(r" {1,6}\d", row)]


def assert_as_the_report(page, report):
    """Rows of equal weight may come in either order, so the page's are all opened."""
    while page.evaluate("document.querySelector('#answer [name=more], #totals [name=more]')"):
        page.evaluate("document.querySelector('#answer [name=more], #totals [name=more]').click()")
    functions = [row for row in section(report, "Own functions") if len(row) == 5]
    assert functions and {(row[0], row[1], row[3]) for row in functions} <= set(
        page.rows("own-functions", "Self", "Total", "Function"))
    libraries = {tuple(row) for row in section(report, "Libraries") if "more" not in row[1]}
    assert libraries and libraries <= set(page.rows("libraries", "Share", "Library"))
    if report.startswith("CPU"):
        lines = {tuple(row[:2]) for row in section(report, "The program's own") if len(row) == 4}
    else:
        lines = {(row[1], place[1]) for row in section(report, "Time under the program's")
                 if (place := re.search(r"\((\S+:\d+)\)", " ".join(row)))}
    assert lines and lines <= set(page.rows("own-lines", "Share", "Line"))


@in_firefox_in_ci
def test_it_opens_on_the_answer_and_that_follows_the_filters(show, stacktap):
    page = show(SHOP, view="", type="cpu")
    assert page.rows("own-lines", "Share", "Line", "Went into") == [
        ("60.0%", "shop/app.py:10", "loads (json) 75%, the line itself 25%"),
        ("25.0%", "shop/app.py:100", "crc32, incl. read"),
        ("5.0%", "shop/app.py:3", "the line itself")]
    assert page.cells("#own-lines tfoot tr") == [("10.0%", "100 ms", "under no own line: json")]
    assert page.rows("own-functions", "Total", "Self", "Function") == [
        ("90.0%", "5.0%", "main"), ("85.0%", "85.0%", "load")]
    assert page.rows("libraries", "Share", "Library") == [
        ("55.0%", "json"), ("25.0%", "libz"), ("20.0%", "own code")]
    report = stacktap.run("convert", "new.json").stdout
    assert_as_the_report(page, report)
    assert all(causes in report for causes, in page.rows("own-lines", "Went into"))
    page.choose("Thread", "worker")
    assert page.rows("own-lines", "Share", "Line") == [
        ("62.5%", "shop/app.py:100"), ("12.5%", "shop/app.py:3")]
    assert page.rows("libraries", "Share", "Library")[0] == ("62.5%", "libz")


def test_it_switches_between_own_python_and_all_frames(show, stacktap):
    page = show(SHOP, view="")
    assert [page.name_at(row, 0.1) for row in range(1, 4)] == ["main", "load", "loads"]
    assert page.search("vfs_read") == "No match here, but there is one in All frames"
    page.press("ESCAPE")
    page.point(2, 0.1, click=True)
    for choice, frames in ("Python", "python"), ("All frames", "all"), ("Own code", "own"):
        page.click(choice)
        folded = stacktap.run("convert", "new.json", "--frames", frames, "-f", "folded").stdout
        assert set(page.table()) == {
            re.sub(r" \(.*|_\[k\]", "", frame) for line in folded.splitlines()
            for frame in line.rpartition(" ")[0].split(";")}
        assert page.find("#own-lines").is_displayed() == (frames == "own")
        assert page.name_at(2, 0.99) == "load"


def test_without_own_lines_it_opens_on_all_frames(show):
    installed = [([LOADS, DECODE, CRC], 1, 10, WEB)]
    page = show(installed, view="")
    assert page.name_at(3, 0.5) == "crc32" and not page.find("#own-lines").is_displayed()
    page.click("Own code")
    assert "--own" in page.text("#answer")
    page = show(installed, "--own", JSON, view="")
    assert page.rows("own-lines", "Line") == [("json/decoder.py:337",)]


def test_cells_have_their_numbers_and_two_kernels_stay_apart(show, tmp_path):
    files = [f"/tmp/ipykernel_{pid}/345.py" for pid in (1, 2)]
    samples = [([(0, "<module>", file, 2)], 1, time, WEB) for file, time in zip(files, (3, 1))]
    page = show(write_profile(tmp_path / "cells.json", samples, "cpu",
                              [f"#stacktap cell 3 {file}" for file in files]), view="")
    assert page.rows("own-lines", "Share", "Line") == [
        ("75.0%", "Cell In[3]:2"), ("25.0%", "Cell In[3]:2")]


def test_a_profile_without_python_is_stored_once(stacktap, tmp_path):
    write_profile(tmp_path / "c.json", [([INFLATE, CRC, READ], 1, 1, WEB)])
    text = stacktap.run("convert", "c.json", "-f", "html").stdout
    stored = json.loads(re.search('application/json">(.*?)</script>', text, re.S)[1])
    assert stored["views"] == [] and len(stored["calls"]) == 2 * 3


def test_it_opens_on_a_sample_type_that_has_weight(show):
    assert show([([MAIN], 7, 0, WEB)]).text("h1") == "Samples: 7"


def test_parked_threads_are_set_apart_as_in_the_report(show, stacktap):
    idle = WEB | {"tid": 12, "thread": "idle", "state": "sleeping"}
    page = show(SHOP + [([(0, "wait", "/srv/shop/pool.py", 7)], 1, 3000, idle)], view="")
    assert_as_the_report(page, stacktap.run("convert", "new.json").stdout)
    assert page.rows("own-lines", "Share", "Line", "State")[:2] == [
        ("66.7%", "shop/app.py:10", "running"), ("27.8%", "shop/app.py:100", "disk")]
    assert page.cells("#own-lines tfoot tr") == [("", "100 ms", "under no own line: json")]
    assert page.rows("parked-lines", "Time", "Line") == [("3.00 s", "shop/pool.py:7")]
    assert page.find("#parked-lines").is_displayed()
    page.choose("Thread", "idle")
    assert page.rows("own-lines", "Share", "Line") == [("100.0%", "shop/pool.py:7")]
    page.choose("Thread", "all")
    assert page.name_at(1, 0.5) == "wait"
    page.find("#awake").click()
    assert page.text("h1") == "Wall time: 1.00 s" and page.name_at(1, 0.5) == "main"


def test_suspended_tasks_are_set_apart_from_threads(show):
    task = WEB | {"tid": 0, "thread": "[tasks]", "state": "awaiting"}
    parent = (0, "order", "/srv/shop/api.py", 3)
    page = show(SHOP + [
        ([parent, (0, "fetch", "/srv/shop/api.py", 7)], 1, 3000, task),
        ([parent, (0, "[other tasks]", "", 0)], 1, 3000, task),
        ([(0, "tidy", "/srv/shop/api.py", 9)], 1, 9000, task | {"parked": "waking"})], view="")
    assert page.rows("own-lines", "Share", "Line")[0] == ("66.7%", "shop/app.py:10")
    assert page.rows("task-lines", "Share", "Line") == [("100.0%", "shop/api.py:7")]
    assert page.rows("parked-lines", "Time", "Line") == [("9.00 s", "shop/api.py:9")]


def test_a_real_recording(show, stacktap, tmp_path):
    stacktap.run("record", "-o", "real.pb.gz", "--", DEBIAN_PYTHON,
                 ROOT / "examples/mixed_stack.py")
    profile = pprof.read(tmp_path / "real.pb.gz")
    page = show(tmp_path / "real.pb.gz", view="")
    assert_as_the_report(page, stacktap.run("convert", "real.pb.gz").stdout)
    page.click("All frames")
    assert page.text("#legend").split()[:3] == ["python", "native", "kernel"]
    page.find("#search").send_keys("coin_toss")
    share = 100 * profile.having("coin_toss").total() / profile.total()
    assert float(page.table()["coin_toss"]["Total"][:-1]) == pytest.approx(share, abs=0.06)


# A selected function

def test_a_selected_function_shows_its_callers_callees_and_lines(show):
    page = show()
    page.click("inflate")
    assert page.rows("callers", "Share", "Caller") == [("40.0%", "parse"), ("30.0%", "render")]
    page.click("parse", "#callers")
    assert page.text("#selected-figures").startswith("total 60.0% (600 ms), self 0.0%")
    assert page.rows("callers", "Share", "Caller") == [("60.0%", "main"), ("20.0%", "parse")]
    assert page.rows("callees", "Share", "Callee") == [
        ("40.0%", "inflate"), ("20.0%", "parse"), ("20.0%", "vfs_read")]
    assert page.rows("function-lines", "Share", "Line") == [
        ("60.0%", "app.py:1"), ("20.0%", "app.py:7")]
    page.choose("State", "disk")
    assert page.rows("callers", "Time", "Caller") == [("200 ms", "main"), ("200 ms", "parse")]
    page.choose("State", "all")
    page.point(2, 0.7, click=True)
    assert page.text("#selected-name") == "render"
    page.click("Close")
    assert not page.find("#selected").is_displayed() and page.name_at(2, 0.01) == "render"


@in_firefox_in_ci
def test_name_and_place_are_copied_from_a_file_and_over_plain_http(show, browser, site):
    def copy(page, what):
        page.click(f"Copy {what}")
        wait_until(lambda: page.text("#copied") == f"Copied the {what}", "it is copied")
        page.press("/")
        page.press_with_control("v")
        return page.find("#search").get_property("value")
    page = show(SHOP)
    page.click("crc32")
    assert [copy(page, "name"), copy(page, "place")] == ["crc32", "/src/zlib/crc32.c:55"]

    page = Page(browser, f"{site}/page.html")
    assert not page.evaluate("isSecureContext")
    page.click("shop/app.py:100")
    assert [copy(page, "name"), copy(page, "place")] == ["load", "/srv/shop/app.py:100"]
    assert page.matched() == "Matched 25.0% (250 ms)"
    assert page.search("/^lo.d$/") == "Matched 85.0% (850 ms)"


def test_source_text_is_there_only_on_request(show, stacktap, tmp_path):
    hot = 'total = sum(number for number in range(3000))  # </script><b>"hot"'
    (tmp_path / "job.py").write_text(
        f"import time\ndef work():\n\t{hot}\nwhile time.process_time() < 0.2:\n\twork()\n")
    stacktap.run("record", "-r", 999, "-o", "job.pb.gz", "--", DEBIAN_PYTHON, tmp_path / "job.py")
    page = show(tmp_path / "job.pb.gz", view="")
    assert "range(3000)" not in (tmp_path / "page.html").read_text()
    assert "--with-source" in page.text("#answer")
    page = show(tmp_path / "job.pb.gz", "--with-source", view="")
    assert page.rows("own-lines", "Source")[0] == (hot,)
    assert "--with-source" not in page.text("#answer")
    page.click("work")
    assert page.rows("function-lines", "Line", "Source")[0] == ("job.py:3", hot)


# Other languages

def test_the_page_names_the_languages_that_ran(show, tmp_path):
    (tmp_path / "both.folded").write_text(
        "java.lang.Thread.run (Thread.java:1);shop.Cart.sum (shop/Cart.java:7);crc (libz.so.1) 3\n"
        "serve (/app/main.js:2);end (node:_http_outgoing:4) 1\n")
    page = show(tmp_path / "both.folded", view="")
    assert page.rows("libraries", "Share", "Library") == [("75.0%", "libz"), ("25.0%", "node:http")]
    page.click("Java and JavaScript")
    assert page.evaluate("location.hash") == "#frames=managed"
    assert page.text("#legend").split()[:2] == ["java", "javascript"]
    assert {name: row["Kind"] for name, row in page.table().items()} == {
        "java.lang.Thread.run": "java", "shop.Cart.sum": "java", "serve": "javascript",
        "end": "javascript"}
    assert "python" not in page.text("body").lower()
