"""Running a test on chosen versions of Python."""
import pytest


def versions(*names):
    """Give a test each as its `version`. All but "debian" come from conda-forge."""
    return pytest.mark.parametrize("version", [
        name if name == "debian" else pytest.param(name, marks=pytest.mark.full) for name in names])
