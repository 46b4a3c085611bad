"""The links in README.md and docs/ lead somewhere, and no page is out of reach."""
import pytest

from harness.pages import PAGES, anchors_of, links_of


def destinations(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        if "://" not in link:
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in destinations(page):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path), f"{path.name} has no #{anchor}"


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert set(pages) <= {path for path, _ in destinations(readme)}
