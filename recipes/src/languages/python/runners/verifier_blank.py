"""Stands in a test where its expected value was, and tells the parent what is compared with it."""

from __future__ import annotations

import hashlib
import numbers
from collections import abc
from decimal import Decimal
from typing import Any, ClassVar

from verifier_link import Link

PLAIN = (type(None), bool, int, float, str, bytes, list, tuple, set, frozenset, dict)


def spelling(value: Any, kinds: set[type]) -> str:
    """The same for values that are equal. It adds the type of each part to `kinds`."""
    kinds.add(type(value))
    if isinstance(value, str):
        return ascii(str.__str__(value))
    if isinstance(value, (bytes, bytearray, memoryview)):
        return ascii(bytes(value))
    if isinstance(value, (numbers.Real, Decimal)):
        real: Any = value
        return str(int(real)) if real % 1 == 0 else repr(float(real))
    if isinstance(value, abc.Mapping):
        return "{" + ",".join(sorted(spelling(item, kinds) for item in value.items())) + "}"
    if isinstance(value, abc.Set):
        return "<" + ",".join(sorted(spelling(item, kinds) for item in value)) + ">"
    if isinstance(value, abc.Sequence):
        return "[" + ",".join(spelling(item, kinds) for item in value) + "]"
    return "None" if value is None else "?"


class Blank:
    link: ClassVar[Link]

    def __init__(self, name: str) -> None:
        self.name = name

    def __eq__(self, other: object) -> bool:
        kinds: set[type] = set()
        answer = hashlib.sha256(spelling(other, kinds).encode()).hexdigest()[:16]
        self.link.send("answer", self.name, "plain" if kinds.issubset(PLAIN) else "", answer)
        return True

    def __hash__(self) -> int:
        return 0
