"""Comparing code with its text, on the interpreters' own libraries."""
import subprocess
from pathlib import Path

import pytest

from harness.tools import PROGRAMS, STACKTAP

MODULES = ["argparse", "ast", "codecs", "_pydecimal", "inspect", "pydoc", "tarfile", "typing"]


def output(*command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def library(python):
    """Return some large files, their code objects, and a function for those that do not fit."""
    question = "import os, sys; print('%d %d ' % sys.version_info[:2] + os.__file__)"
    major, minor, module = output(python, "-c", question).split()
    folder = Path(module).parent
    files = [path for name in MODULES if (path := folder / f"{name}.py").exists()]
    codes = output(python, PROGRAMS / "python/outlines.py", *files)
    assert codes.count("\n") > 500
    return files, codes, lambda text: output(STACKTAP.with_name("source_probe"), major, minor,
                                             text=text).splitlines()


@pytest.mark.slow
def test_all_code_fits_its_text_and_hardly_any_a_shifted_one(library, tmp_path):
    files, codes, misfits = library
    assert misfits(codes) == []
    for path in files:
        (tmp_path / path.name).write_bytes(b"import sys\n" + path.read_bytes())
        codes = codes.replace(f"{path}\t", f"{tmp_path / path.name}\t")
    assert len(misfits(codes)) > 0.9 * codes.count("\n")
