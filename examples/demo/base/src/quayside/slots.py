"""Time slots as (start, end) pairs. A slot includes its start and not its end."""

from collections.abc import Iterable

Slot = tuple[int, int]


def overlaps(first: Slot, second: Slot) -> bool:
    """Say whether two slots share any time."""
    if first[1] <= second[0]:
        return False
    return second[1] > first[0]


def merge(slots: Iterable[Slot]) -> list[Slot]:
    """Join the slots that overlap or touch, and return them in order."""
    merged: list[Slot] = []
    for start, end in sorted(slots):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged
