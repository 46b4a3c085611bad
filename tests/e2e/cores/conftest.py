"""Cores are kept small, and not kept."""
import pytest


@pytest.fixture(autouse=True)
def one_arena(monkeypatch):
    """gdb would store the 64 MiB that malloc reserves for each thread."""
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")


@pytest.fixture(autouse=True)
def no_cores_left(tmp_path):
    yield
    for path in tmp_path.glob("*.core*"):
        path.unlink()
