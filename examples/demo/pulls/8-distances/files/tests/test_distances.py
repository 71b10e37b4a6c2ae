import pytest

from quayside import distances


def test_to_kilometres():
    assert distances.to_kilometres(10) == pytest.approx(18.52)
