"""Fixtures for the tests of HotSpot."""
import pytest

from harness.java import compile_programs, java


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    compile_programs(directory)
    return directory


@pytest.fixture
def start_java(target, classes):
    """start_java(17, *flags, "Churn") runs a program of tests/programs/java until it is ready."""
    return lambda version, *arguments: target(java(version), "-cp", classes, *arguments)
