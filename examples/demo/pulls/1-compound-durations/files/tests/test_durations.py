import pytest

from quayside import durations


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("5m", 300), ("2d", 172800)])
def test_parse_one_unit(text, seconds):
    assert durations.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "15"])
def test_parse_refuses_other_text(text):
    with pytest.raises(ValueError):
        durations.parse_duration(text)


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (3600, "1h"), (3725, "1h2m5s")])
def test_format(seconds, text):
    assert durations.format_duration(seconds) == text


@pytest.mark.parametrize(("text", "seconds"), [("1h30m", 5400), ("1d2h3m4s", 93784)])
def test_parse_adds_up_the_parts(text, seconds):
    assert durations.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["5m later", "1h30"])
def test_parse_refuses_trailing_text(text):
    with pytest.raises(ValueError):
        durations.parse_duration(text)
