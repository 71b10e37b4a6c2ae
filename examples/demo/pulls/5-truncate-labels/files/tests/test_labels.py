import pytest

from quayside import labels


def test_slugify_joins_words():
    assert labels.slugify("North Quay, Berth 4") == "north-quay-berth-4"


def test_slugify_of_punctuation_is_empty():
    assert labels.slugify("?!") == ""


def test_truncate_leaves_text_that_fits():
    assert labels.truncate("Berth 4", 7) == "Berth 4"


@pytest.mark.parametrize(("width", "expected"), [(3, "..."), (8, "Conta...")])
def test_truncate_marks_the_cut(width, expected):
    assert labels.truncate("Container terminal", width) == expected


def test_truncate_refuses_a_tiny_width():
    with pytest.raises(ValueError):
        labels.truncate("Berth 4", 2)
