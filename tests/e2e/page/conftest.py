"""The browsers in which the html page is tested."""
import re
import sys

import pytest

from harness.browser import BROWSERS, PLAIN_HOST, Page
from harness.page_samples import SAMPLES, write_profile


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
