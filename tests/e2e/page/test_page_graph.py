"""The html page's graph, table and controls, in real browsers."""
import random
import re

import pytest

from harness.browser import ROW_HEIGHT, Page
from harness.page_samples import (DB_ID, FLEET, MAIN, PARSE, READ, RENDER, SAMPLES, WEB,
                                  fits_window, shares)
from harness.processes import wait_until

pytestmark = pytest.mark.full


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


def test_every_view_says_whose_each_stack_is(show):
    page = show(FLEET, type="cpu")
    for frames in ("All frames", "Python", "Own code"):
        page.click(frames)
        assert [page.name_at(1, share) for share in (0.3, 0.8)] == [
            "[process gunicorn]", "[process postgres]"]
    assert page.options("Program")[1:] == ["gunicorn: 60.0%", "postgres: 39.0%", "sshd: 1.0%"]
    assert page.options("Container")[1:] == ["shop/app: 50.0%", f"{DB_ID[:12]}: 39.0%"]
    assert page.options("Unit")[1:] == ["cron.service: 10.0%", "ssh.service: 1.0%"]
    assert "container_name" not in page.choices()
