"""Charging time to tests, on a clock and a load that the test sets."""

import json
from types import SimpleNamespace

import pytest
import stopwatch
from stopwatch import Limits, Load, Stopwatch


@pytest.fixture
def seconds_until_up(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def run(phase, limits, share_of_core=1.0, memory_mb=1):
        def load():
            return Load(clock.now * share_of_core, memory_mb, True)

        monkeypatch.setattr(stopwatch, "load_of_descendants", load)
        watch = Stopwatch(100, 50, limits)
        records = bytearray(
            f"[]\n{json.dumps(['running', json.dumps(['t']), phase, ''])}\n".encode()
        )
        while not watch.is_up(records):
            clock.now += 0.125
        return round(clock.now), watch.hung

    return run


@pytest.mark.parametrize(
    ("phase", "limits", "load", "expected"),
    [
        ("own", Limits(10, {}), {}, (10, ["t"])),
        ("own", Limits(10, {"t": 40}), {}, (40, ["t"])),
        ("own", Limits(10, {}, patience=2), {}, (20, ["t"])),
        ("own", Limits(10, {}), {"share_of_core": 0.25}, (40, ["t"])),
        ("own", Limits(10, {}, memory_mb=5), {"memory_mb": 6}, (0, ["t"])),
        ("own", Limits(10, {}, memory_mb=5, greedy=[]), {"memory_mb": 6}, (10, ["t"])),
        ("own", None, {}, (100, [])),
        ("shared", Limits(10, {"": 30}), {}, (30, ["t"])),
        ("building", Limits(10, {}), {}, (150, [])),
    ],
)
def test_each_limit_holds_for_its_own_kind_of_time(seconds_until_up, phase, limits, load, expected):
    assert seconds_until_up(phase, limits, **load) == expected
