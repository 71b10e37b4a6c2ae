"""Reads class files, as far as it takes to tell what else must be compiled again."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any, NamedTuple

PRIVATE, SYNTHETIC, ANNOTATION = 0x2, 0x1000, 0x2000
# The bytes of each kind of constant, but for a text.
SIZES = {3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 15: 3, 16: 2, 19: 2, 20: 2}
TEXT, LONG, DOUBLE, CLASS, STRING = 1, 5, 6, 7, 8


class Class(NamedTuple):
    name: bytes
    parents: list[bytes]
    # The name of the file that it was compiled from.
    source: str
    # All that the code of other classes can depend on.
    face: list[object]


class Reader:
    def __init__(self, content: bytes) -> None:
        self.content, self.at = content, 8
        self.pool: list[tuple[int, bytes]] = [(0, b"")]
        count = self.number()
        while len(self.pool) < count:
            kind = self.take(1)[0]
            self.pool.append(
                (kind, self.take(self.number() if kind == TEXT else SIZES.get(kind, 4)))
            )
            self.pool += [(0, b"")] * (kind in (LONG, DOUBLE))

    def take(self, count: int) -> bytes:
        self.at += count
        return self.content[self.at - count : self.at]

    def number(self, size: int = 2) -> int:
        return int.from_bytes(self.take(size), "big")

    def constant(self, index: int) -> bytes:
        kind, value = self.pool[index]
        return self.constant(int.from_bytes(value, "big")) if kind in (CLASS, STRING) else value

    def next_constant(self) -> bytes:
        return self.constant(self.number())

    def attributes(self) -> dict[bytes, Any]:
        found: dict[bytes, Any] = {}
        for _ in range(self.number()):
            name, value = self.next_constant(), self.take(self.number(4))
            if name in (b"Exceptions", b"PermittedSubclasses"):
                found[name] = [self.constant(at) for (at,) in struct.iter_unpack(">H", value[2:])]
            elif name in (b"ConstantValue", b"Signature", b"SourceFile"):
                found[name] = self.constant(int.from_bytes(value, "big"))
        return found


def read(path: Path) -> Class:
    content = path.read_bytes()
    reader = Reader(content)
    flags, name, parents = reader.number(), reader.next_constant(), [reader.next_constant()]
    parents += [reader.next_constant() for _ in range(reader.number())]
    face: list[object] = [flags, parents]
    for _ in ("fields", "methods"):
        for _ in range(reader.number()):
            own = reader.number()
            member = (own, reader.next_constant(), reader.next_constant(), reader.attributes())
            face += [] if own & (PRIVATE | SYNTHETIC) else [member]
    attributes = reader.attributes()
    source = attributes.pop(b"SourceFile", b"").decode(errors="replace")
    # Where an annotation may stand, and whether it is kept, is in annotations of its own.
    return Class(name, parents, source, [content] if flags & ANNOTATION else [*face, attributes])
