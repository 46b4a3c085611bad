"""The tree is as docs/architecture.md describes it."""
import re

from harness.tools import ROOT


def test_includes_point_one_way():
    tree = (ROOT / "docs/architecture.md").read_text().partition("## The tree")[2]
    order = re.findall(r"^\| `src/(\w+)/`", tree, re.MULTILINE)
    assert sorted(order) == sorted(path.name for path in (ROOT / "src").iterdir())
    for path in (ROOT / "src").rglob("*.[ch]"):
        later = order[order.index(path.relative_to(ROOT / "src").parts[0]) + 1:]
        included = re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        assert not set(included) & set(later), path
