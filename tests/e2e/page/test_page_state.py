"""The html page's one state: its URL, and that the user's place and figures stay right."""
from urllib.parse import quote

import pytest

from harness.browser import Page
from harness.page_samples import (MAIN, PARSE, RENDER, SAMPLES, SHOP, WEB, fits_window,
                                  in_firefox_in_ci)
from harness.processes import wait_until

pytestmark = pytest.mark.full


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


def test_requests_and_the_users_labels_have_menus(show):
    labels = [{"request": "GET /<b>", "tenant": "a"}, {"request": "GET /<b>", "tenant": "b"}, {}]
    page = show([(stack, count, time, old | new)
                 for (stack, count, time, old), new in zip(SHOP, labels)])
    page.choose("Request", "GET /<b>")
    assert page.text("h1") == "Wall time: 600 ms"
    page.choose("tenant", "b")
    assert page.text("h1") == "Wall time: 150 ms"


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
