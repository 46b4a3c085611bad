"""The tree is as docs/architecture.md describes it."""
import re
import subprocess
from graphlib import CycleError, TopologicalSorter

import pytest

from harness.architecture import IS_ARM64
from harness.tools import ROOT, STACKTAP

# The table of commands lists `generate`, whose job is to describe every command in that table.
MAY_BE_USED_FROM_BELOW = {"commands"}


def test_includes_point_one_way():
    tree = (ROOT / "docs/architecture.md").read_text().partition("## The tree")[2]
    order = re.findall(r"^\| `src/(\w+)/`", tree, re.MULTILINE)
    assert sorted(order) == sorted(path.name for path in (ROOT / "src").iterdir())
    for path in (ROOT / "src").rglob("*.[ch]"):
        later = order[order.index(path.relative_to(ROOT / "src").parts[0]) + 1:]
        included = re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        assert not set(included) & set(later), path


def global_symbols(sources, build):
    """Return for each source file the names that its object defines, and those that it takes."""
    objects = {str(source.with_suffix(".o")): str(source) for source in sources}
    symbols = {source: (set(), set()) for source in objects.values()}
    listing = subprocess.check_output(["nm", "--extern-only", "--portability", "--print-file-name",
                                       *objects], text=True, cwd=build / "obj")
    for built, name, kind in re.findall(r"^(\S+): (\S+) (\S)", listing, re.MULTILINE):
        symbols[objects[built]][kind == "U"].add(name)
    return symbols


@pytest.mark.unsanitized
@pytest.mark.parametrize("build, other_arch", [
    pytest.param(STACKTAP.parent, "x86_64" if IS_ARM64 else "arm64", id="native"),
    pytest.param(STACKTAP.parent / "arm64", "x86_64", id="arm64", marks=pytest.mark.full)])
def test_no_files_call_each_other(build, other_arch):
    """Variables count as well as functions, since a table of functions is a way to call them."""
    sources = sorted(path.relative_to(ROOT) for path in (ROOT / "src").rglob("*.c"))
    symbols = global_symbols(
        [source for source in sources if not re.search(f"/{other_arch}[/_]", str(source))], build)
    homes = {name: source for source, (defined, _) in symbols.items() for name in defined}
    callees = {source: {homes[name] for name in used - MAY_BE_USED_FROM_BELOW if name in homes}
               for source, (_, used) in symbols.items()}
    assert "src/cli/manual/help.c" in callees["src/cli/main.c"]
    try:
        TopologicalSorter(callees).prepare()
    except CycleError as error:
        pytest.fail("a cycle of calls: " + " -> ".join(reversed(error.args[1])))


def test_only_the_architecture_layer_asks_for_the_architecture():
    asking = {str(path.relative_to(ROOT)) for folder in ("src", "bpf", "include", "vmlinux")
              for path in (ROOT / folder).rglob("*.[ch]")
              if re.search("__x86_64__|__aarch64__|__TARGET_ARCH_", path.read_text())}
    assert {path for path in asking if not path.startswith("bpf/arch/")} == {"src/native/arch.h"}


def test_each_header_begins_with_what_it_is_for():
    headers = sorted(path for folder in ("src", "bpf") for path in (ROOT / folder).rglob("*.h"))
    assert headers
    assert [str(path.relative_to(ROOT)) for path in headers
            if not re.match(r"#pragma once\n\n/\* \S", path.read_text())] == []
