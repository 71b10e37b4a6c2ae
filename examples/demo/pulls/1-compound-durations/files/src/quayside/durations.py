"""Durations written like "90s" or "1h30m"."""

import re

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"(\d+)([dhms])")


def parse_duration(text: str) -> int:
    """Return the number of seconds that `text` stands for."""
    if not text or _PART.sub("", text):
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(count) * _SECONDS[unit] for count, unit in _PART.findall(text))


def format_duration(seconds: int) -> str:
    """Write `seconds` with the largest units first."""
    if seconds < 0:
        raise ValueError("negative")
    parts = []
    for unit, size in _SECONDS.items():
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"
