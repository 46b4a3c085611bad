"""Tests for pytest to run."""

import pytest

import chores


@pytest.fixture
def user():
    for _ in range(250):
        chores.for_user()


def test_user(user):
    pass


class TestShop:
    @pytest.mark.parametrize("count", [200])
    def test_item(self, count):
        for _ in range(count):
            chores.for_item()
