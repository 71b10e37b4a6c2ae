from quayside import labels


def test_slugify_joins_words():
    assert labels.slugify("North Quay, Berth 4") == "north-quay-berth-4"


def test_slugify_of_punctuation_is_empty():
    assert labels.slugify("?!") == ""
