"""Distances at sea."""


def to_kilometres(nautical_miles: float) -> float:
    """Convert nautical miles to kilometres."""
    return nautical_miles * 1.852
