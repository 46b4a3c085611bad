"""The html format, in real browsers."""
import json
import random
import re
import sys
from urllib.parse import quote

import pytest

from harness import pprof
from harness.browser import BROWSERS, PLAIN_HOST, ROW_HEIGHT, Page
from harness.processes import wait_until
from harness.tools import DEBIAN_PYTHON, ROOT

pytestmark = pytest.mark.full

MAPPINGS = ("[python]", "/lib/libz.so", "[kernel]")
MAIN, PARSE, RENDER = ((0, name, "app.py", 1) for name in ("main", "parse", "render"))
INFLATE = (1, "inflate", "", 0)
READ = (2, "vfs_read", "", 0)
WEB = {"pid": 10, "process": "web", "tid": 10, "thread": "MainThread", "state": "running"}
# Each is a stack of (mapping, name, file, line), a count, milliseconds, and labels.
SAMPLES = [
    ([MAIN, PARSE, INFLATE], 1, 400, WEB),
    ([MAIN, PARSE, PARSE[:3] + (7,), READ], 1, 200, WEB | {"state": "disk"}),
    ([MAIN, RENDER, INFLATE], 2, 300, WEB | {"tid": 11, "thread": "worker"}),
    ([MAIN], 6, 100, WEB | {"pid": 20, "tid": 20}),
]


def write_profile(path, samples, type="wall", comments=()):
    """Write pprof's JSON form."""
    strings, functions, locations = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def number(table, key):
        return table.setdefault(key, len(table) + 1)

    def label(key, value):
        return {"key": string(key)} | (
            {"str": string(value)} if isinstance(value, str) else {"num": value})

    message = {
        "sampleType": [{"type": string("samples"), "unit": string("count")},
                       {"type": string(type), "unit": string("nanoseconds")}],
        "sample": [{"locationId": [number(locations, frame) for frame in reversed(stack)],
                    "value": [count, time * 10**6],
                    "label": [label(*pair) for pair in labels.items()]}
                   for stack, count, time, labels in samples],
        "comment": [string(comment) for comment in comments],
        "mapping": [{"id": id, "filename": string(name)} for id, name in enumerate(MAPPINGS, 1)],
        "location": [{"id": id, "mappingId": frame[0] + 1,
                      "line": [{"functionId": number(functions, frame[1:3]), "line": frame[3]}]}
                     for frame, id in locations.items()],
        "function": [{"id": id, "name": string(name), "filename": string(file)}
                     for (name, file), id in functions.items()],
    }
    path.write_text(json.dumps(message | {"stringTable": list(strings)}))
    return path


def in_firefox_in_ci(test):
    """Every test runs in both browsers, but in Firefox CI has time only for these."""
    test.is_for_every_browser = True
    return test


def pytest_generate_tests(metafunc):
    if "browser" in metafunc.fixturenames:
        later = [] if hasattr(metafunc.function, "is_for_every_browser") else [pytest.mark.vm_only]
        metafunc.parametrize("browser", indirect=True, scope="module", argvalues=[
            pytest.param("chromium", marks=pytest.mark.xdist_group("chromium")),
            pytest.param("firefox", marks=[pytest.mark.xdist_group("firefox"), *later])])


@pytest.fixture(scope="module")
def browser(request):
    started = BROWSERS[request.param]()
    with started.driver:
        yield started


@pytest.fixture
def show(browser, stacktap, tmp_path):
    """Convert samples or a file, and open the page. It must log no error and no violation."""
    def open_page(samples=SAMPLES, *flags, base=None, type="wall", view="#frames=all", **options):
        if isinstance(samples, list):
            samples = write_profile(tmp_path / "new.json", samples, type)
        if base:
            flags += ("--base", write_profile(tmp_path / "base.json", base))
        stacktap.run("convert", samples, "-o", "page.html", *flags)
        return Page(browser, (tmp_path / "page.html").as_uri() + view, **options)
    yield open_page
    assert browser.take_complaints() == []


@pytest.fixture
def site(spawn):
    """The address of `tmp_path` over plain http."""
    server = spawn(sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "0")
    port = re.search(r"port (\d+)", server.read_line())[1]
    return f"http://{PLAIN_HOST}:{port}"


def shares(page):
    return {name: (row["Self"], row["Total"]) for name, row in page.table().items()}


def fits_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_boxes_are_as_wide_as_their_share_and_zoom(show):
    page = show()
    assert page.text("h1") == "Wall time: 1.00 s"
    assert [page.name_at(2, share) for share in (0.01, 0.59, 0.61, 0.89, 0.91)] == [
        "parse", "parse", "render", "render", None]
    page.point(2, 0.7, click=True)
    assert page.text("#details") == "render app.py\npython, total 30.0% (300 ms), self 0.0% (0)"
    assert [page.name_at(row, 0.99) for row in range(4)] == ["all", "main", "render", "inflate"]
    page.click("Reset zoom")
    assert page.name_at(2, 0.01) == "parse"


def test_inverted_and_by_line(show):
    page = show()
    page.find("#lines").click()
    page.point(3, 0.5)
    assert page.text("#tooltip").startswith("parse app.py:7\n")
    page.find("#inverted").click()
    assert [page.name_at(1, share) for share in (0.69, 0.71, 0.91)] == [
        "inflate", "vfs_read", "main"]
    assert [page.name_at(2, share) for share in (0.39, 0.41)] == ["parse", "render"]


def test_search_counts_each_stack_once(show):
    page = show()
    for query, matched, names in [
        ("PARSE", "Matched 60.0% (600 ms)", {"parse"}),
        ("/^(parse|inflate)$/", "Matched 90.0% (900 ms)", {"parse", "inflate"}),
        ("libz", "Matched 70.0% (700 ms)", {"inflate"}),
        ("[a-z]", "No match", set()),
        ("/PARSE/", "No match", set()),
    ]:
        assert page.search(query) == matched
        assert set(page.table()) == names
        assert (page.color_at(2, 0.3) != page.color_at(2, 0.7)) == ("parse" in names)


def test_the_table_sorts_and_highlights(show):
    page = show()
    assert list(shares(page).items()) == [
        ("inflate", ("70.0%", "70.0%")), ("vfs_read", ("20.0%", "20.0%")),
        ("main", ("10.0%", "100.0%")), ("parse", ("0.0%", "60.0%")), ("render", ("0.0%", "30.0%"))]
    page.click("Total")
    assert list(page.table()) == ["main", "inflate", "parse", "render", "vfs_read"]
    page.click("Function")
    page.click("Function")
    assert list(page.table()) == ["vfs_read", "render", "parse", "main", "inflate"]
    page.click("render")
    assert page.text("#matched") == "Matched 30.0% (300 ms)"
    page.click("render")
    assert page.text("#matched") == ""


def test_sample_types_and_filters(show):
    page = show()
    page.choose("Show", "Samples")
    assert page.text("h1") == "Samples: 10" and shares(page)["main"] == ("60.0%", "100.0%")
    page.choose("Show", "Wall time")
    assert page.options("Process") == ["all", "web (10): 90.0%", "web (20): 10.0%"]
    page.choose("Process", "web (10)")
    assert page.options("Thread") == ["all", "MainThread (10): 66.7%", "worker (11): 33.3%"]
    page.choose("Thread", "MainThread")
    assert page.text("h1") == "Wall time: 600 ms"
    page.choose("State", "disk")
    assert set(page.table()) == {"main", "parse", "vfs_read"}
    assert page.name_at(4, 0.99) == "vfs_read"
    page.choose("State", "all")
    assert page.text("h1") == "Wall time: 600 ms"


def test_the_keyboard_alone(show):
    page = show()
    page.press("/", "rend", "ENTER")
    assert page.text("#matched") == "Matched 30.0% (300 ms)"
    page.press("DOWN", "DOWN", "RIGHT")
    assert page.text("#details b") == "render"
    page.press("ENTER", "DOWN", "LEFT")
    assert page.text("#details b") == "inflate" and page.find("#reset").is_enabled()
    page.press("ESCAPE")
    assert not page.find("#reset").is_enabled() and page.text("#matched")
    page.press("ESCAPE", "i", "DOWN")
    assert page.text("#matched") == "" and page.text("#details b") == "inflate"
    page.press("TAB", "ENTER")
    assert list(page.table())[-1] == "inflate"


def contrast(*colors):
    """The ratio that WCAG 2 defines."""
    def luminance(color):
        linear = [((part / 255 + 0.055) / 1.055) ** 2.4 for part in color[:3]]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05
    return max(map(luminance, colors)) / min(map(luminance, colors))


def test_kinds_have_readable_colours_in_light_and_dark(show):
    page = show()

    def colors():
        text = re.findall(r"\d+", page.find("body").value_of_css_property("color"))
        kinds = {page.color_at(1, 0.5), page.color_at(3, 0.2), page.color_at(4, 0.5)}
        assert len(kinds) == 3
        assert all(contrast(kind, list(map(int, text))) >= 4.5 for kind in kinds)
        return kinds
    light = colors()
    page.set_scheme("dark")
    wait_until(lambda: page.color_at(1, 0.5) not in light, "the graph is dark")
    assert not colors() & light


def test_names_stay_text_even_in_a_narrow_window(show):
    names = ["</script><script>document.title='owned'</script>", "<!--<script>", "@PROFILE@",
             "<img src=x onerror=alert(1)>", "\"'\\&amp;", "__proto__", "計算😀", "w" * 5000]
    unprintable = {"\x1b[2J\n\u202e\u2028": r"\x1b[2J\n\u202e\u2028"}
    page = show([([(0, name, name, 1)], 1, 10, {"thread": name, "__proto__": name})
                 for name in [*names, *unprintable]], width=360)
    expected = {*names, *unprintable.values()}
    assert set(page.table()) == expected
    assert {page.name_at(1, (place + 0.5) / 9) for place in range(9)} == expected
    assert {option.rpartition(":")[0] for option in page.options("Thread")[1:]} == expected
    assert page.evaluate("[document.scripts.length, document.images.length]") == [2, 0]
    assert fits_window(page)
    page.click("Own code")
    page.find("#own-lines tbody button").click()
    assert page.text("#selected-name") == names[0]
    assert page.evaluate("[document.scripts.length, document.images.length]") == [2, 0]
    assert fits_window(page)


def test_the_policy_allows_no_other_script_and_no_request(show, browser, site, tmp_path):
    """The style sheet is on a server, since Firefox holds no local file to a page's policy."""
    assert show().evaluate("performance.getEntriesByType('resource')") == []
    path = tmp_path / "page.html"
    (tmp_path / "extra.css").write_text("h1 { display: none }")
    path.write_text(path.read_text().replace(
        "</body>", "<script>window.ran = true</script>"
                   f"<link rel=stylesheet href={site}/extra.css></body>"))
    page = Page(browser, path.as_uri())
    assert page.evaluate("window.ran") is None and page.find("h1").is_displayed()
    assert [bool(re.search("Content.Security.Policy", complaint))
            for complaint in browser.take_complaints()] == [True, True]


def test_a_comparison(show):
    def old(frame):
        return frame[:2] + ("old/app.py", 5)
    gone = (0, "gone", "old/app.py", 1)
    page = show([([MAIN, PARSE], 1, 700, WEB), ([MAIN, RENDER], 1, 300, WEB)],
                base=[([old(MAIN), old(PARSE)], 1, 100, WEB | {"pid": 5}),
                      ([old(MAIN), old(RENDER)], 1, 300, WEB), ([old(MAIN), gone], 1, 100, WEB)])
    assert page.text("h1") == "Wall time: 500 ms → 1.00 s (+500 ms)"
    assert [(name, row["Δ Self"]) for name, row in page.table().items()] == [
        ("parse", "+600 ms"), ("main", "0"), ("render", "0"), ("gone", "−100 ms")]
    assert [page.name_at(2, share) for share in (0.3, 0.7, 0.97)] == ["parse", "render", "gone"]

    def redness(share):
        red, _, blue, _ = page.color_at(2, share)
        return red - blue
    assert redness(0.3) > 50 and abs(redness(0.7)) < 10 and redness(0.97) < -50
    page.choose("Compare", "share")
    assert page.table()["render"]["Δ Self"] == "−30.0 pt" and redness(0.7) < -30
    page.choose("Widths", "the new one")
    assert [page.name_at(2, share) for share in (0.69, 0.99)] == ["parse", "render"]


def test_a_comparison_by_share_starts_so(show):
    page = show(SAMPLES, "--by", "share", base=SAMPLES + SAMPLES)
    assert {row["Δ Total"] for row in page.table().values()} == {"0"}


def test_no_samples_and_no_frames(show):
    page = show([])
    assert page.name_at(0, 0.5) == "no samples" and page.table() == {}
    assert shares(show([([], 1, 1, {})])) == {"[no frames]": ("100.0%", "100.0%")}


def test_a_large_profile(show):
    choose = random.Random(1).randrange
    stacks = [[MAIN] + [(1, f"f{choose(5000)}_", "", 0) for _ in range(10)] for _ in range(10000)]
    deep = [PARSE] * 20000 + [READ]
    page = show([(stack, 1, 1, {}) for stack in stacks] + [(deep, 1, 2500, {})])
    assert page.name_at(2, 0.4).endswith(" frames too narrow to draw")
    assert len(page.table()) == 100
    page.find("#more").click()
    assert len(page.table()) == 200

    page.find("#search").send_keys("f12")
    count = sum(any(frame[1].startswith("f12") for frame in stack) for stack in stacks)
    assert page.text("#matched").startswith(f"Matched {count / 125:.1f}%")
    page.evaluate("arguments[0].scrollTo(0, 1e9)", page.find("#graph"))
    last_row = page.find("canvas").size["height"] / ROW_HEIGHT - 1
    assert page.name_at(last_row, 0.9) == "vfs_read"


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


# The answer that the page opens on

JSON = "/usr/lib/python3.11/json/"
START = (0, "main", "/srv/shop/app.py", 3)
LOAD, LOAD_AGAIN = ((0, "load", "/srv/shop/app.py", line) for line in (10, 100))
LOADS, DECODE = (0, "loads", JSON + "__init__.py", 346), (0, "decode", JSON + "decoder.py", 337)
CRC = (1, "crc32", "/src/zlib/crc32.c", 55)
SYSTEM_CALL = (2, "__x64_sys_read", "", 0)
WORKER = WEB | {"tid": 11, "thread": "worker"}
SHOP = [
    ([START, LOAD, LOADS, DECODE], 1, 450, WEB),
    ([START, LOAD], 1, 150, WEB),
    ([START, LOAD_AGAIN, CRC, SYSTEM_CALL, READ], 1, 250, WORKER | {"state": "disk"}),
    ([START], 1, 50, WORKER),
    ([LOADS, DECODE], 1, 100, WORKER),
]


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


# The URL

def everything(page):
    return page.evaluate("""[document.body.innerText, document.querySelector("canvas").toDataURL(),
        [...document.querySelectorAll("input, select")].map(each => [each.value, each.checked])]""")


def test_a_link_brings_the_whole_view_back_in_a_fresh_tab(show, browser):
    page = show(SHOP, view="")
    page.click("Python")
    page.choose("Show", "Samples")
    page.choose("Thread", "MainThread")
    page.find("#inverted").click()
    page.find("#lines").click()
    page.point(2, 0.1, click=True)
    page.click("Function")
    page.click("Function")
    assert page.search("/l.ad|&=#%/") == "Matched 100.0% (2)"
    page.click("load")
    wait_until(lambda: "%23%25" in browser.driver.current_url, "the URL has the whole search")
    seen, link = everything(page), browser.driver.current_url
    first_tab = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    try:
        fresh = Page(browser, link)
        fresh.matched()
        assert everything(fresh) == seen
        assert list(fresh.table()) == ["loads", "load"] and fresh.name_at(2, 0.99) == "loads"
    finally:
        browser.driver.close()
        browser.driver.switch_to.window(first_tab)


def test_a_link_finds_its_function_in_a_later_profile(show, browser):
    show().point(2, 0.7, click=True)
    page = show(SAMPLES[::-1] + SHOP, view="#" + browser.driver.current_url.partition("#")[2])
    assert page.name_at(2, 0.01) == page.text("#selected-name") == "render"


def test_garbage_in_the_url_is_ignored(show):
    page = show(view="")
    start = everything(page)
    names = ("frames show compare widths awake inverted lines zoom invertedZoom selected sort "
             "reversed where.thread where.none rows.functions __proto__ constructor").split()
    for value in "%", "-1", "__proto__", "9-3", "7-99999999999999999999.x", quote("<b>\0"), "":
        page.set_fragment("&".join(f"{name}={value}" for name in names))
        assert everything(page) == start, value


def test_back_undoes_a_zoom_and_typing_is_one_step(show):
    page = show()
    page.point(2, 0.7, click=True)
    page.point(3, 0.5, click=True)
    assert page.search("inflate") == "Matched 70.0% (700 ms)"
    page.go(-1)
    assert page.find("#search").get_property("value") == page.matched() == ""
    assert page.text("#details b") == "inflate"
    page.go(-1)
    assert page.text("#details b") == "render" and page.name_at(2, 0.01) == "render"
    page.go(-1)
    assert page.name_at(2, 0.01) == "parse" and not page.find("#reset").is_enabled()
    page.go(2)
    assert page.text("#details b") == "inflate"


# Every function can be reached

def crowd_of(count):
    return [([MAIN, (1, f"f{number}", "", 0)], 1, 1, {}) for number in range(count)]


def test_grey_boxes_open_down_to_every_function(show):
    page = show(crowd_of(8000))
    sizes = [page.name_at(2, (eighth + 0.5) / 8) for eighth in range(8)]
    assert sum(int(size.split()[1]) for size in sizes) == 8000
    page.evaluate("arguments[0].focus()", page.find("#graph"))
    for key, name in ("HOME", "f0"), ("END", "f7999"):
        page.press("DOWN", "DOWN", key, "ENTER", key, "ENTER", key)
        assert page.text("#details b").endswith("too narrow to draw")
        page.press("ENTER", key, "ENTER")
        assert page.name_at(2, 0.5) == page.text("#selected-name") == name
        page.press("ESCAPE")
    for _ in range(3):
        page.point(2, 0.45, click=True)
    assert 3000 < int(page.name_at(2, 0.5)[1:]) < 4000
    page.search("f7654")
    page.click("f7654")
    page.click("Zoom to it")
    assert page.name_at(2, 0.5) == "f7654"


def test_a_callee_of_less_than_a_pixel_is_reached(show):
    page = show([([MAIN], 1, 10**6, {}), ([MAIN, PARSE], 1, 1, {})])
    page.point(1, 0.5, click=True)
    page.point(2, 0.002, click=True)
    assert page.name_at(2, 0.5) == "parse"


def test_the_table_hides_no_row(show):
    page = show(crowd_of(500))
    for _ in range(3):
        page.find("#more").click()
    assert len(page.table()) == 501 and page.cells("#functions tfoot tr") == []
    assert page.focused() == "f400"


# Cases in which a page with several states showed false figures, or lost the user's place

def test_lines_are_compared_across_folders(show):
    def run(folder, first, second):
        return [([(0, "main", f"/{folder}/app.py", 3), (0, "work", f"/{folder}/app.py", line)],
                 1, time, WEB) for line, time in ((10, first), (11, second))]
    page = show(run("new", 700, 200), base=run("old", 100, 300), view="")
    assert page.rows("own-lines", "Line", "Before", "Now", "Change") == [
        ("new/app.py:10", "100 ms", "700 ms", "+600 ms"),
        ("new/app.py:11", "300 ms", "200 ms", "−100 ms")]
    page.click("All frames")
    page.find("#lines").click()
    assert page.rows("functions", "Where", "Δ Total") == [
        ("/new/app.py:10", "+600 ms"), ("/new/app.py:3", "+500 ms"), ("/new/app.py:11", "−100 ms")]
    page.point(2, 0.99)
    assert "300 ms → 200 ms" in page.text("#tooltip")


@in_firefox_in_ci
def test_menus_and_figures_agree_after_back_and_forward(show, tmp_path):
    def seen():
        choices = page.choices()
        return choices["Thread"].split()[0], choices["State"].split(":")[0], page.text("h1")
    page = show()
    page.choose("Thread", "MainThread (10)")
    page.choose("State", "disk")
    both = ("MainThread", "disk", "Wall time: 200 ms")
    assert seen() == both
    page.go(-1)
    assert seen() == ("MainThread", "all", "Wall time: 600 ms")
    page.go(1)
    assert seen() == both
    (tmp_path / "other.html").write_text("<!DOCTYPE html><meta charset=utf-8>")
    page.leave_and_return((tmp_path / "other.html").as_uri())
    assert seen() == both
    page.set_fragment("where.thread=worker+(11)&where.state=disk")
    assert seen() == ("worker", "disk", "Wall time: 0")


def test_the_matched_share_stays_the_searchs(show):
    page = show()
    assert page.search("/parse|render/") == "Matched 90.0% (900 ms)"
    page.click("render")
    assert page.matched() == "Matched 90.0% (900 ms)"
    page.click("Function")
    assert page.matched() == "Matched 90.0% (900 ms)"
    assert list(page.table()) == ["parse", "render"] and page.text("#selected-name") == "render"


def test_search_finds_sources_and_lines_and_takes_flags(show):
    page = show(SHOP)
    for query, share, names in [
        ("crc32.c", "25.0%", {"crc32"}),
        ("app.py:10", "60.0%", {"load"}),
        ("crc32.c:", "25.0%", {"crc32"}),
        ("/^LOADS$/i", "55.0%", {"loads"}),
        ("decode ", "55.0%", {"decode"}),
    ]:
        assert page.search(query).startswith(f"Matched {share}") and set(page.table()) == names
    assert page.search("pp.py:10") == "No match"
    assert page.search("/(/").startswith("Bad regex: ") and len(page.table()) == 7


def test_an_endless_regex_leaves_the_page_working(show):
    page = show(SAMPLES + [([(0, "a" * 5000, "app.py", 1)], 1, 1000, WEB)])
    page.find("#search").send_keys("/.*.*.*.*x$/")
    page.point(1, 0.2, click=True)
    assert page.text("#selected-name") == "main"
    assert page.matched() == "This regex takes too long"
    assert page.search("/^r.*r$/") == "Matched 15.0% (300 ms)"


def test_a_zoomed_function_shows_its_lines_side_by_side(show):
    page = show(SHOP)
    page.point(2, 0.1, click=True)
    page.find("#lines").click()
    assert [page.title_at(2, share) for share in (0.01, 0.69, 0.72, 0.99)] == [
        f"load /srv/shop/app.py:{line}" for line in (10, 10, 100, 100)]
    assert page.name_at(3, 0.99) == "crc32"
    assert {("/srv/shop/app.py:10", "60.0%"), ("/srv/shop/app.py:100", "25.0%")} < set(
        page.rows("functions", "Where", "Total"))
    page.point(2, 0.9, click=True)
    assert page.title_at(2, 0.01) == "load /srv/shop/app.py:100"
    page.find("#lines").click()
    assert [page.name_at(3, share) for share in (0.01, 0.7)] == ["loads", "crc32"]


def test_zoom_scroll_and_focus_stay(show):
    def place():
        return page.evaluate("[scrollY, document.getElementById('graph').scrollTop]")
    deep = [(1, f"deep{number}", "", 0) for number in range(90)]
    page = show(SAMPLES + [([MAIN, RENDER, *deep], 1, 1000, WEB)])
    page.point(2, 0.1, click=True)
    page.evaluate("[scrollTo(0, 40), document.getElementById('graph').scrollTo(0, 500)]")
    page.press("i", "i")
    assert page.text("#details b") == "render" and place()[1] == 500
    page.evaluate("scrollTo(0, 40)")
    assert page.search("deep77") == "Matched 50.0% (1.00 s)" and place() == [40, 500]
    assert page.text("#details b") == "render" and page.focused() == "search"
    page.press("ESCAPE")
    page.point(10, 0.1, click=True)
    assert page.text("#details b") == "deep35" and place() == [40, 500]

    page.evaluate("arguments[0].focus()", page.button("deep70"))
    far = place()
    assert far[0] > 1000
    page.press("ENTER")
    assert page.text("#selected-name") == page.focused() == "deep70" and place() == far
    page.press("s")
    assert page.focused() == "copy-name"
    page.press("ESCAPE")
    assert page.focused() == "deep70" and place() == far and page.find("#reset").is_enabled()
    page.press("DOWN")
    assert page.focused() == "deep71"

    page.evaluate("document.activeElement.scrollIntoView({block: 'end'})")
    low = place()
    page.press("ENTER")
    assert place() == low and page.evaluate("""(box => document.elementFromPoint(
        box.left + 2, box.top + 2))(document.activeElement.getBoundingClientRect()).textContent
        """) == "deep71"
    page.press("l")
    assert page.focused() == "deep71"


def test_escape_ends_zoomed_out(show):
    page = show()
    page.point(2, 0.7, click=True)
    page.search("inflate")
    page.press("ESCAPE")
    assert page.matched() == "" and page.name_at(2, 0.01) == "render"
    page.press("ESCAPE")
    assert page.name_at(2, 0.01) == "parse" and not page.find("#selected").is_displayed()


def test_times_and_places_are_there_in_a_narrow_window(show):
    for base in None, SAMPLES:
        page = show(SHOP, base=base, view="", width=700)
        page.click("load")
        assert page.evaluate("""[...document.querySelectorAll("td:is(.number, .line, .place)")]
            .filter(cell => !cell.checkVisibility() || cell.scrollWidth > cell.clientWidth ||
                cell.clientWidth < 50 || cell.getBoundingClientRect().right > innerWidth)
            .map(cell => cell.textContent)""") == []
        assert page.table()["load"]["Total now" if base else "Total time"] == "850 ms"
        assert page.table()["load"]["Where"] == "/srv/shop/app.py" and fits_window(page)
